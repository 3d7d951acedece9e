"""Describes the public names, their signatures and the command line as JSON values."""

import argparse
import enum
import importlib
import inspect

import tfdata_kit as tk
from tfdata_kit.cli.main import build_parser

# Beside these, a class's constructor is public.
METHODS = {
    "Checkpoint": "save exists restore",
    "EmbeddedBroker": "create_topic",
    "FeatureList": "parse from_text get",
    "PBDataset": "gen_patterns",
    "RecordDataset": "to_batches batch map map_blocks filter filter_blocks repeat prefetch cache "
    "concatenate stats",
    "RecordWriter": "write close",
    "federated.FedAvg": "run_round evaluate fit",
    "federated.ClientData": "from_clients_and_tf_fn create_tf_dataset_for_client "
    "create_tf_dataset_from_all_clients datasets preprocess subset train_test_client_split "
    "num_examples counts label_counts",
}


def public_names():
    names = [*tk.__all__, "EmbeddedBroker", *(f"federated.{n}" for n in tk.federated.__all__)]
    names += [f"proto.{name}" for name in importlib.import_module("tfdata_kit.proto").__all__]
    return names + [f"{owner}.{m}" for owner, methods in METHODS.items() for m in methods.split()]


def look_up(name):
    value = importlib.import_module("tfdata_kit")
    for part in name.split("."):
        value = (
            importlib.import_module("tfdata_kit.proto") if part == "proto" else getattr(value, part)
        )
    return value


def describe(name):
    value = look_up(name)
    if isinstance(value, enum.EnumMeta):
        return {"members": {member.name: member.value for member in value}}
    if hasattr(value, "DESCRIPTOR"):
        fields = getattr(value.DESCRIPTOR, "fields", ())
        return {"members": {field.name: field.number for field in fields}}
    if isinstance(value, type) and issubclass(value, BaseException):
        return {"members": {base.__name__: True for base in value.__mro__}}
    if isinstance(value, str | float):
        return {"members": {"value": value}}
    # A RecordDataset comes from a source, so its own constructor is not public.
    if not callable(value) or name == "RecordDataset":
        return {}
    return {"parameters": list(map(_parameter, inspect.signature(value).parameters.values()))}


def _parameter(parameter):
    default = parameter.default
    default = (
        int(default) if isinstance(default, int) and not isinstance(default, bool) else default
    )
    return [
        parameter.name,
        parameter.kind.name,
        None if default is parameter.empty else repr(default),
    ]


def flags():
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    return {
        f"{command} {flag}": {
            "values": action.nargs,
            "choices": sorted(action.choices or ()),
            "required": action.required,
        }
        for command, parser in commands.choices.items()
        for action in parser._actions
        for flag in action.option_strings or [action.metavar or action.dest]
    }
