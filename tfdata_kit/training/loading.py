"""`load`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import tensorflow as tf

from tfdata_kit.errors import UsageError, suggests_keywords
from tfdata_kit.features.encoder import Encoder
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.io.filesystem import PathLike, StorageOptions
from tfdata_kit.monolith.flags import read_flags
from tfdata_kit.native.library import available_cores
from tfdata_kit.pipeline.batches.gaps import required_names
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.origins import noting_origin
from tfdata_kit.sources.files.matching import known_patterns
from tfdata_kit.sources.opening import open_files
from tfdata_kit.sources.options import KEYWORDS

Names = str | Sequence[str]


@suggests_keywords(*KEYWORDS, "use_snappy")
@noting_origin
def load(
    path: PathLike | Sequence[PathLike],
    *,
    split: Names | None = None,
    start: Any = None,
    end: Any = None,
    version: int | None = None,
    label: Names | None = None,
    features: Names | None = None,
    weight: str | Literal[False] | None = None,
    batch_size: int = 256,
    shuffle: bool = False,
    seed: int | None = None,
    shard_index: int | None = None,
    shard_num: int | None = None,
    input_context: tf.distribute.InputContext | None = None,
    remainder: str = "keep",
    missing: Any = None,
    require: Names | None = None,
    normalize: bool | Names = False,
    clip: float | None = None,
    statistics_from: PathLike | Sequence[PathLike] | None = None,
    stack: bool = False,
    list_length: int | Mapping[str, int] | None = None,
    ragged: bool | Names = False,
    shuffle_blocks: int = 32,
    drop_remainder: bool = False,
    on_corrupt: str = "error",
    encode: Encoder | None = None,
    keep: Names | None = None,
    cache: PathLike | None = None,
    storage_options: StorageOptions = None,
    input_pb_type: Any = None,
    **file_keywords: Any,
) -> tf.data.Dataset:
    """Reads a dataset as batches for `model.fit`.

    Each iteration over the result is one epoch, and `len()` is exact. Without `shuffle`, rows come
    in stored order. The last batch may be short.

    Args:
        path: A directory written by `csv_to_tfrecord`; or any record files, as paths, globs or
            directories. Files without a manifest are read once first, for their schema, length and
            statistics.
        split: By default the only split, or else "train". Patterns match every split, so name one
            with them. A list reads several as one, such as the folds to train on.
        start: The first day or hour of a window, in UTC: "2024-01-02", "2024-01-02T09", or a date.
            Statistics are then the window's own, and a warning names the days that it lacks.
        end: The day or hour before which the window stops.
        version: The version to read, of a dataset that grows. By default the latest, which then
            stays the one read.
        label: The feature that becomes `y`, or several for a dict of labels.
        features: The features of `x`. By default all but the label and the weight.
        weight: A feature for Keras's `sample_weight`. Where it is missing, the weight is 1. False
            says that the weights of `downsample` or `negative_gen` are not wanted.
        batch_size: The number of rows in a batch.
        shuffle: Mixes blocks from all over the dataset, and then the records of several blocks at a
            time. Each epoch has another order.
        seed: Makes that series of orders repeatable, given the same `tf.random.set_seed`.
        shard_index: Which of the workers this is, from 0. A converted dataset is cut into equal
            stretches, and other files are dealt out. Auto-sharding does not further divide the
            records that this worker reads.
        shard_num: How many workers there are. By default `TF_CONFIG` gives both numbers; without
            it, or with `shard_num=1`, everything is read.
        input_context: Gives those two numbers instead.
        remainder: "drop" or "pad" gives all workers as many rows, and so as many steps, by leaving
            out or repeating fewer rows than there are workers. A warning counts them.
        missing: What a missing number reads as: 0 by default, "mean", "nan" or a number; or a dict
            of those by feature, in which text can have a value other than "". An integer feature
            that has gaps becomes float if its fill is not a whole number.
        require: Leaves out the rows in which one of these features is missing, such as the label.
            That includes an empty list, and a list, vector or tensor with a NaN. `stats()` counts
            the rows. Without `cache`, `len()` is then unknown. Statistics stay those of all rows.
            It does not go with `remainder`.
        normalize: Standardises all numeric features of `x`, or the ones named, after filling.
        clip: Limits standardised values to this many deviations.
        statistics_from: The split, or other dataset, that gives the means and variances instead of
            this dataset's train split; or a list of those.
        stack: Makes `x` one float32 matrix, with the features in order. With `encode`, two:
            `x["dense"]` and `x["ids"]`.
        list_length: The length to which lists are cut or padded, or a dict of those. By default the
            longest list of any split.
        ragged: Reads all lists, or the features named, as `tf.RaggedTensor`s.
        shuffle_blocks: How many blocks, of about 1 MB each, a shuffle mixes at a time. Without a
            manifest, it mixes 2,048 times this many records.
        drop_remainder: Leaves out a short last batch.
        on_corrupt: "skip" leaves out damaged blocks with a warning that counts their records,
            instead of raising. The length of a converted dataset is then unknown.
        encode: Makes `x` of this encoder's numbers and ids, in place of `features`, `normalize` and
            the like. `label` is then the encoder's, if the data has any value of it.
        keep: Columns that `tfdata_kit.predict` returns beside its results. They are in `x` as
            stored, under `raw_<name>` if a feature has their name.
        cache: A local directory for the finished rows. They are written at once, unless they are
            there and whole already. A shuffle then mixes up to 1 GiB of them at a time.
        storage_options: The endpoint and keys of an object store, in place of `AWS_*` variables.
        input_pb_type: The record type of files without a manifest, if it is not to be detected.
        **file_keywords: Likewise their framing and compression, as `FilePBDataset` takes them.

    Returns:
        A `tf.data.Dataset` of `x`, which is `{name: tensor}`. With `label` it yields `(x, y)`, and
        with `weight` too, `(x, y, w)`.

    Example:
        >>> for x, y in tk.load("clicks", label="click", batch_size=4):
        ...     print(x["item"].numpy(), y.numpy())
        [7 8 9 7] [0 1 1 0]
        [8 7] [1 0]
    """
    keywords = {
        "split": split,
        "start": start,
        "end": end,
        "version": version,
        "shard_index": shard_index,
        "shard_num": shard_num,
        "input_context": input_context,
        "remainder": remainder,
        "on_corrupt": on_corrupt,
    }
    use_snappy = file_keywords.pop("use_snappy", None)
    options = read_flags().read_options(
        keywords | file_keywords,
        input_pb_type=input_pb_type,
        use_snappy=use_snappy,
        guesses=True,
        follows_cluster=True,
    )
    if options.share.is_even and required_names(require):
        raise UsageError(
            "require= would undo what remainder= makes equal. Leave remainder= out, and use "
            "tk.fit, or .repeat() and a fixed number of steps."
        )
    cycle = Cycle(parallel_reads=available_cores())
    records = RecordDataset(open_files(known_patterns(path, storage_options) or [], options, cycle))
    return records.to_batches(
        batch_size,
        shuffle=shuffle,
        seed=seed,
        shuffle_blocks=shuffle_blocks,
        drop_remainder=drop_remainder,
        label=label,
        features=features,
        weight=weight,
        missing=missing,
        require=require,
        normalize=normalize,
        clip=clip,
        statistics_from=statistics_from,
        stack=stack,
        list_length=list_length,
        ragged=ragged,
        encode=encode,
        keep=keep,
        cache=cache,
    )
