"""Checks the arguments that all file sources share."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfdata_kit.catalog.file_scan import starts_with_tfrecord, with_guessed_type
from tfdata_kit.catalog.selection import WHOLE, Selection, SplitNames
from tfdata_kit.errors import UsageError, check_bool, check_int, unknown_name
from tfdata_kit.formats.block_codec import BLOCK_BYTES
from tfdata_kit.formats.record_file import FileFormat, usual_output
from tfdata_kit.formats.record_types import CompressionType, FeaturePruningType, PbType, member_of
from tfdata_kit.native.framing import Framing
from tfdata_kit.pipeline.fields import Fields, checked_fields
from tfdata_kit.sources.share import SHARE_KEYWORDS, Share

FRAMING_KEYWORDS = ("has_sort_id", "kafka_dump", "kafka_dump_prefix", "lagrangex_header")
KEYWORDS = (
    *FRAMING_KEYWORDS,
    "compression_type",
    "on_corrupt",
    "split",
    *SHARE_KEYWORDS,
    "fields",
    "start",
    "end",
    "version",
    "storage_options",
)

_OUTPUTS = {
    PbType.INSTANCE: (PbType.INSTANCE, PbType.EXAMPLE),
    PbType.EXAMPLE: (PbType.INSTANCE, PbType.EXAMPLE),
    PbType.EXAMPLEBATCH: (PbType.INSTANCE, PbType.EXAMPLE, PbType.EXAMPLEBATCH),
    PbType.TF_EXAMPLE: (PbType.TF_EXAMPLE,),
}


def skips_damage(on_corrupt: Any) -> bool:
    if on_corrupt not in ("error", "skip"):
        raise unknown_name("on_corrupt choice", on_corrupt, ("error", "skip"))
    return on_corrupt == "skip"


@dataclass(frozen=True)
class ReadOptions:
    """How a source reads.

    Attributes:
        format: Its types are None until `for_files` has settled them, unless they were given.
        guesses: Whether a record type or framing that was not given is guessed, as `load` does,
            instead of taking Monolith's default.
        default_type: For files without a manifest, unless `format` has a type.
    """

    format: FileFormat
    split: SplitNames
    share: Share
    guesses: bool
    fields: Fields
    default_type: Any = None
    selection: Selection = WHOLE

    @classmethod
    def of(
        cls,
        keywords: dict[str, Any],
        *,
        buffer_size: int | None = None,
        input_pb_type: Any = None,
        output_pb_type: Any = None,
        feature_pruning_type: Any = FeaturePruningType.PRUNING_RAW_FEATURE,
        use_snappy: bool | None = None,
        default_type: Any = None,
        guesses: bool = False,
        follows_cluster: bool = False,
    ) -> "ReadOptions":
        split = keywords.get("split")
        names = split if isinstance(split, list | tuple) and split else [split]
        if split is not None and not all(isinstance(name, str) for name in names):
            raise UsageError(f"split= takes one name or a list of them, not {split!r}.")
        skips = skips_damage(keywords.get("on_corrupt", "error"))
        share = Share.of(keywords, follows_cluster)
        if skips and share.is_even:
            raise UsageError("on_corrupt='skip' would undo what remainder= makes equal.")
        fields = checked_fields(keywords.get("fields")) or Fields()
        file_format = FileFormat(
            None if input_pb_type is None else member_of(PbType, "input_pb_type", input_pb_type),
            None if output_pb_type is None else member_of(PbType, "output_pb_type", output_pb_type),
            member_of(FeaturePruningType, "feature_pruning_type", feature_pruning_type),
            framing_of(keywords, guesses),
            _compression(keywords.get("compression_type"), use_snappy),
            allow_snappy=use_snappy is None or check_bool("use_snappy", use_snappy),
            block_bytes=BLOCK_BYTES
            if buffer_size is None
            else min(check_int("buffer_size", buffer_size, 1), BLOCK_BYTES),
            skip_damage=skips,
        )
        if file_format.input_type:
            check_pair(file_format.input_type, file_format.output_type)
        selection = Selection.of(*map(keywords.get, Selection._fields))
        return cls(file_format, split, share, guesses, fields, default_type, selection)

    @property
    def record_type(self) -> PbType:
        """Of the records that come out, once it is settled."""
        assert self.format.output_type
        return self.format.output_type

    def for_index(self) -> "ReadOptions":
        """For a converted dataset, whose type no default can change."""
        if self.format.input_type not in (None, PbType.TF_EXAMPLE):
            raise UsageError(
                "A converted dataset holds tf.train.Examples. Leave out input_pb_type."
            )
        return self._with_input(PbType.TF_EXAMPLE)

    def for_files(self, paths: Sequence[str]) -> "ReadOptions":
        """Settles the record types. `paths` are those that can be looked at already, if any."""
        if self.split is not None:
            raise UsageError("split= is for converted datasets, and these files have no manifest.")
        if self.selection != WHOLE:
            raise UsageError("start=, end= and version= need the path of a converted dataset.")
        stated = self.format.input_type or self.default_type
        if stated:
            return self._with_input(member_of(PbType, "data_type", stated))
        if self.guesses:
            return self._with_input(
                with_guessed_type(paths, self.format).input_type or PbType.TF_EXAMPLE
            )
        is_tfrecord = starts_with_tfrecord(paths, self.format)
        return self._with_input(PbType.TF_EXAMPLE if is_tfrecord else PbType.INSTANCE)

    def _with_input(self, input_type: PbType) -> "ReadOptions":
        output_type = self.format.output_type or usual_output(input_type)
        file_format = dataclasses.replace(
            self.format, input_type=input_type, output_type=output_type
        )
        check_pair(input_type, output_type)
        return dataclasses.replace(self, format=file_format)


def framing_of(keywords: dict[str, Any], guesses: bool, has_sort_id: bool = True) -> Framing | None:
    given = {n: check_bool(n, keywords[n]) for n in FRAMING_KEYWORDS if keywords.get(n) is not None}
    return None if guesses and not given else Framing.of(**{"has_sort_id": has_sort_id} | given)


def _compression(compression_type: Any, use_snappy: bool | None) -> CompressionType:
    compression = member_of(CompressionType, "compression_type", compression_type or 0)
    if compression and use_snappy and compression is not CompressionType.SNAPPY:
        raise UsageError(f"use_snappy=True contradicts compression_type={compression.name}.")
    return CompressionType.SNAPPY if use_snappy else compression


def check_pair(source: PbType, target: PbType | None) -> None:
    if source not in _OUTPUTS:
        raise UsageError(
            "input_pb_type must say what the records are, which PLAINTEXT does not. For payloads "
            "as they are, pass output_pb_type=PbType.PLAINTEXT."
        )
    if target is not None and target not in (*_OUTPUTS[source], PbType.PLAINTEXT):
        choices = ", ".join(t.name for t in (*_OUTPUTS[source], PbType.PLAINTEXT))
        raise UsageError(
            f"{source.name} records cannot become {target.name}. Choose from: {choices}."
        )
