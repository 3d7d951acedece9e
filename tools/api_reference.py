"""Writes docs/api.md and docs/api/ from the docstrings: `python tools/api_reference.py`.

A new public name needs a place in `PAGES`. A name that cannot carry a docstring, such as a
constant, has it in the dict `_DOCSTRINGS` of the module that exports it.
"""

import ast
import enum
import functools
import importlib
import inspect
import re
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import tfdata_kit as tk
import tfdata_kit.ops  # Makes the transforms methods of `RecordDataset`.

ROOT = Path(__file__).resolve().parent.parent
# Without the second line, ruff would break the examples' lines otherwise than the docstrings do.
NOTICE = """\
<!-- tools/api_reference.py writes this page from the docstrings. Edit those. -->
<!-- fmt:off -->"""
PUBLIC_MODULES = (
    *("features", "federated", "federated.flower"),
    *("monolith.datasets", "monolith.feature_utils", "monolith.parsers"),
    "monolith.transform.transforms",
)
# These import packages that may not be installed.
_OPTIONAL_MODULES = ("federated.flower", "training.pytorch.feed", "sources.kafka.clients.embedded")
# Programs get these from a call, or derive from them.
_NOT_CONSTRUCTED = (
    *("Encoder", "RecordDataset", "Report", "Upkeep", "WarmStart", "FeatureList", "ClientResults"),
    "Aggregator",
)
_HEADING = re.compile(r"^(Args|Attributes|Returns|Raises|Example):$", re.MULTILINE)

SETUP = """\
>>> import keras
>>> import numpy as np
>>> import tensorflow as tf
>>> import tfdata_kit as tk
>>> from tfdata_kit import federated
>>> table = {
...     "user": ["ann", "ann", "ann", "bob", "bob", "cy"],
...     "item": [7, 8, 9, 7, 8, 7],
...     "price": [1.0, 2.0, 4.0, 1.0, 2.0, 1.0],
...     "click": [0, 1, 1, 0, 1, 0],
... }
>>> tk.write(table, "clicks", vocab="user").rows
6
>>> def new_model(weight=0.0):  # It multiplies one number by one weight.
...     start = keras.initializers.Constant(weight)
...     layer = keras.layers.Dense(1, use_bias=False, kernel_initializer=start)
...     model = keras.Sequential([keras.Input([1]), layer])
...     model.compile(keras.optimizers.SGD(0.05), "mse")
...     return model
>>> columns = {"features": ["price"], "label": "click", "stack": True}  # What it is trained on.
>>> clients = federated.from_dataset("clicks", federated.ByColumn("user"), **columns)
"""

_INTRODUCTION = f"""\
# API reference

Every public name has its arguments and an example here, and `help(tk.load)` shows the same text.
Each example runs by itself in an empty directory, after these lines. They write the dataset
`clicks`, and define a small model and three federated clients.

```pycon
{SETUP}```

A *record* is one serialized row. A *shard* is a file of records, and a *block* is about 1 MB of
records that can be read alone. A *split* is a named set of a dataset's rows, such as `train`. The
*manifest* is the file that holds a dataset's schema, statistics and list of shards. Monolith's
records have a [`LineId`](api/monolith-sources.md#tklineid), which describes the logged event, and
*FIDs*: 64-bit feature ids, whose high bits are a *slot* and whose other bits are a *signature*.
"""

# By a page's file name: its title, and its names. Those that `tfdata_kit` itself lacks are in the
# last "module:", and a ".member" belongs to the last class.
PAGES = {
    "writing": (
        "Write and read tables",
        """
        csv_to_tfrecord write Report Progress read_table export_table head inspect
        readback.inspection: Inspection.to_json
        read_manifest vocabulary value_counts expire compact Upkeep
        DataError UsageError DataWarning
        """,
    ),
    "encoding": (
        "Encode columns",
        """
        Encoder .fit .keras_inputs .__call__ .save .load .sizes .columns .dense .ids .label
        .classes .class_weight .notes .vocabulary .counts .decode
        features: Numeric Lookup Hash Buckets Cross
        """,
    ),
    "training": (
        "Load, train and serve",
        """
        load fit predict export Checkpoint .save .exists .restore .warm_start
        training.checkpoints.warm_start: WarmStart
        ranking_candidates
        training.ranking: Candidates.evaluate .metrics
        to_torch
        training.pytorch.feed: TorchDataset.state_dict .load_state_dict
        """,
    ),
    "records": (
        "Read and transform records",
        """
        PBDataset .gen_patterns RecordDataset .to_batches .filter_blocks .map_blocks .stats
        Fields DownsampleDataset InstanceReweightDataset RecordDataset.negative_gen
        NegativeGenDataset create_item_pool save_item_pool restore_item_pool ItemPoolCheckpoint
        SplitFlowDataset MergeFlowDataset filter_by_value filter_by_label
        KafkaDataset PyKafkaDataset EmbeddedBroker .create_topic
        monolith.datasets: distribute
        RecordWriter .write .close
        """,
    ),
    "federated": (
        "Train across clients",
        """
        federated: from_dataset from_arrays Iid OneLabel ByColumn Shards UnequalShards Dirichlet
        Partitioner .assign .partition
        FedAvg .fit .run_round .evaluate .evaluate_clients ClientResults .worst .summary
        ClientData .client_ids .counts .label_counts .element_type_structure
        .create_tf_dataset_for_client .create_tf_dataset_from_all_clients .datasets .preprocess
        .from_clients_and_tf_fn .train_test_client_split
        federated.partitioned: PartitionedData.hold_out
        federated: Visit Update Aggregator Mean Median TrimmedMean Yogi
        DifferentialPrivacy .epsilon plot_history plot_labels plot_clients
        federated.flower: client_app server_app FlowerClient
        """,
    ),
    "monolith-sources": (
        "Monolith's sources, messages and parsers",
        """
        FilePBDataset DistributedFilePBDataset TFRecordDatasetWrapper ParquetDataset
        DynamicMatchingFilesDataset create_plain_kafka_dataset CacheOneDataset
        monolith.datasets: merged_window
        Instance Example ExampleBatch LineId PbType CompressionType CompressType FeaturePruningType
        parse_instances parse_examples parse_example_batch INVALID_LABEL POOL_KEY
        define_flags data_source_key FeatureList .parse
        """,
    ),
    "monolith-operations": (
        "Monolith's operations",
        """
        filter_by_fids filter_by_feature_value negative_sample special_strategy has_variant
        add_action add_label scatter_label label_upper_bound label_normalization
        use_field_as_label multi_label_gen fill_multi_rank_output
        switch_slot_batch switch_slot feature_combine gen_fid_mask map_id
        string_to_variant string_to_variant_with_transform tf_example_to_example variant_to_zeros
        TransformDataset RecordDataset.transform
        monolith.transform.transforms: Transform FilterByFid FilterByAction FilterByLabel
        FilterByValue AddLabel Compose LogicalOr
        """,
    ),
}


class Entry(NamedTuple):
    """`title` is the name as a program spells it. `parameters` is None for what is not called."""

    title: str
    parameters: list[inspect.Parameter] | None
    docstring: str

    @property
    def sections(self) -> dict[str, str]:
        """By their headings. The text before the first one is under ""."""
        text, *rest = _HEADING.split(self.docstring)
        bodies = (textwrap.dedent(body).strip() for body in rest[1::2])
        return {"": text.strip()} | dict(zip(rest[::2], bodies, strict=True))

    def items(self, heading: str) -> list[tuple[list[str], str]]:
        """The names and the text of each item in a section such as "Args"."""
        lines = re.sub(r"\n +", " ", self.sections.get(heading, "")).splitlines()
        pairs = (line.split(": ", 1) for line in lines)
        return [(names.split(", "), text) for names, text in pairs]


@functools.cache
def names_in(module: str) -> dict[str, Any]:
    """Of an optional module, only the functions and classes are made, and those without bases."""
    if module not in _OPTIONAL_MODULES:
        return vars(importlib.import_module(f"tfdata_kit.{module}"))
    tree = ast.parse((ROOT / "tfdata_kit" / f"{module.replace('.', '/')}.py").read_text("utf-8"))
    kept = [node for node in tree.body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    for node in kept:
        if isinstance(node, ast.ClassDef):
            node.bases = []
    tree.body = [*ast.parse("from __future__ import annotations").body, *kept]
    names: dict[str, Any] = {"__name__": f"tfdata_kit.{module}"}
    exec(compile(tree, module, "exec"), names)
    return names


def _entry(module: str, path: str) -> Entry:
    name, _, member = path.partition(".")
    if name in tk._MODULE_OF:
        module, title = tk._MODULE_OF[name], f"tk.{path}"
    else:
        title = f"tk.{module}.{path}" if module in PUBLIC_MODULES else path
    if text := names_in(module).get("_DOCSTRINGS", {}).get(path):
        return Entry(title, None, inspect.cleandoc(text))
    value = names_in(module)[name]
    if member:
        value = inspect.getattr_static(value, member)
    # Not `inspect.getdoc`, which would take a base class's text.
    return Entry(title, _parameters(value, bool(member)), inspect.cleandoc(value.__doc__ or ""))


def _parameters(value: Any, is_member: bool) -> list[inspect.Parameter] | None:
    is_bound = inspect.isclass(value) or (is_member and not isinstance(value, staticmethod))
    if inspect.isclass(value):
        if value.__name__ in _NOT_CONSTRUCTED or issubclass(value, enum.Enum | Exception):
            return None
        # A constructor that is inherited is explained with its own class.
        value = vars(value).get("__init__") or vars(value).get("__new__")
    value = getattr(value, "__func__", value)
    if not callable(value):
        return None
    return list(inspect.signature(value).parameters.values())[is_bound:]


def entries(page: str) -> list[Entry]:
    found, module, owner = [], "", ""
    for word in PAGES[page][1].split():
        if word.endswith(":"):
            module = word[:-1]
        else:
            owner = word.partition(".")[0] or owner
            found.append(_entry(module, owner + word if word.startswith(".") else word))
    return found


def _signature(entry: Entry) -> str:
    """Without annotations, whose text depends on the versions of Python and the libraries."""
    plain = inspect.Signature([own.replace(annotation=own.empty) for own in entry.parameters or ()])
    text = re.sub(r"<(\w+\.\w+): \d+>", r"\1", f"{entry.title}{plain}").replace("<factory>", "...")
    return textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)


def _markdown(entry: Entry) -> str:
    blocks = [f"## `{entry.title}`"]
    if entry.parameters is not None:
        blocks.append(f"```text\n{_signature(entry)}\n```")
    for heading, body in entry.sections.items():
        if heading == "Example":
            blocks.append(f"```pycon\n{body}\n```")
        elif heading in ("", "Returns"):
            blocks.append(f"**Returns:** {body}" if heading else body)
        else:
            items = (f"- `{'`, `'.join(names)}`: {text}" for names, text in entry.items(heading))
            blocks += [f"**{heading.replace('Args', 'Arguments')}:**", "\n".join(items)]
    return "\n\n".join(blocks)


def _index_row(page: str, entry: Entry) -> str:
    anchor = re.sub(r"\W", "", entry.title.lower())
    summary = " ".join(entry.docstring.partition("\n\n")[0].split())
    return f"| [`{entry.title}`](api/{page}.md#{anchor}) | {summary} |"


def reference() -> dict[Path, str]:
    """The text of each file."""
    files, index = {}, [NOTICE, _INTRODUCTION.strip()]
    for page, (title, _) in PAGES.items():
        own = entries(page)
        lead = "The examples begin after the first lines of the [API reference](../api.md)."
        files[ROOT / "docs/api" / f"{page}.md"] = [NOTICE, f"# {title}", lead, *map(_markdown, own)]
        rows = ["| Name | Summary |", "|---|---|", *(_index_row(page, entry) for entry in own)]
        index += [f"## {title}", "\n".join(rows)]
    files[ROOT / "docs/api.md"] = index
    return {path: "\n\n".join(blocks) + "\n" for path, blocks in files.items()}


if __name__ == "__main__":
    (ROOT / "docs/api").mkdir(exist_ok=True)
    for path, text in reference().items():
        path.write_text(text, "utf-8")
