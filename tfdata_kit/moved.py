"""Keeps public classes and functions under the module names that pickles of release 0.1.0 hold."""

import importlib
import importlib.machinery
import types
from collections.abc import Callable
from typing import Any

_MOVED = {
    "records.dataset": "pipeline.dataset",
    "records.decoding": "monolith.operations.variants",
    "records.fields": "pipeline.fields",
    "records.parsers": "monolith.parsers",
    "sources.dispatch": "monolith.sources.dispatch",
    "sources.distributed": "monolith.sources.distributed_files",
    "sources.kafka.dataset": "monolith.sources.kafka",
    "sources.kafka.embedded": "sources.kafka.clients.embedded",
    "sources.matching": "sources.files.matching",
    "storage.feature_list": "monolith.feature_list",
    "storage.flags": "monolith.flags",
    "training.checkpoint": "training.checkpoints.checkpoint",
    "training.fitting": "training.runs.fitting",
    "training.torch_feed": "training.pytorch.feed",
    "transforms.fids": "monolith.operations.fids",
}
for _old, _new, _names in [
    ("storage", "catalog", "manifest schema statistics vocabulary"),
    ("storage", "formats", "record_types record_writer"),
    ("storage.messages", "formats.messages", "example_pb2 instance_pb2 item_pool_pb2 line_id_pb2"),
    ("transforms", "transforms.flows", "merging splitting"),
    ("transforms", "transforms.negatives", "item_pool pool_files"),
    ("transforms", "transforms.operations", "predicates rewrites"),
]:
    _MOVED |= {f"{_old}.{name}": f"{_new}.{name}" for name in _names.split()}
_EMPTIED = ("records", "storage", "storage.messages")


def forward(module: str, *only: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, for the names that are now in `module`."""

    def find(name: str) -> Any:
        if name.startswith("__") or (only and name not in only):
            raise AttributeError(name)
        return getattr(importlib.import_module(f"tfdata_kit.{module}"), name)

    return find


class OldModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        package, _dot, old = name.partition(".")
        if package != "tfdata_kit" or not (old in _MOVED or old in _EMPTIED):
            return None
        loader: Any = self  # The base class that says so is slow to import.
        return importlib.machinery.ModuleSpec(name, loader, is_package=old in _EMPTIED)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        if new := _MOVED.get(module.__name__.partition(".")[2]):
            vars(module)["__getattr__"] = forward(new)
