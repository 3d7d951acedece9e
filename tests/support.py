"""Helpers that do not depend on the code under test."""

import contextlib
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
PUBLIC = Path(os.environ.get("TFDATA_KIT_PUBLIC_DATA", ROOT.parent / "shared"))


def public(relative):
    """A public data file. These may not be redistributed, so tests skip without them."""
    if not (PUBLIC / relative).exists():
        pytest.skip(f"{relative} is not under TFDATA_KIT_PUBLIC_DATA")
    return PUBLIC / relative


def optional(package):
    """Skips without a package that `make test` does not install, unless CI has promised it."""
    if not importlib.util.find_spec(package):
        assert not os.environ.get("TFDATA_KIT_EXTRAS"), f"{package} is missing"
        pytest.skip(f"{package} is not installed")


def quick_first(cases, count=1):
    """Parameters of which `make test` runs the first `count`, and CI all."""
    later = (case if isinstance(case, tuple) else (case,) for case in cases[count:])
    return [*cases[:count], *(pytest.param(*case, marks=pytest.mark.slow) for case in later)]


def shard_paths(directory, split="train"):
    return sorted(str(path) for path in Path(directory).rglob(f"{split}_*-of-*"))


def stock_records(paths):
    import tensorflow as tf

    compression = {".gz": "GZIP", ".zlib": "ZLIB"}.get(Path(paths[0]).suffix, "")
    batches = tf.data.TFRecordDataset(paths, compression).batch(4096)
    return [record for batch in batches.as_numpy_iterator() for record in batch]


def tf_example(features):
    """From {name: {kind: {"value": [...]}}}, which protobuf 4 does not take inside a map."""
    import tensorflow as tf

    messages = {name: tf.train.Feature(**feature) for name, feature in features.items()}
    return tf.train.Example(features={"feature": messages})


def decode_example(record):
    """{name: values}, by TensorFlow's own message class."""
    import tensorflow as tf

    features = tf.train.Example.FromString(record).features.feature
    return {n: list(getattr(f, f.WhichOneof("kind")).value) for n, f in features.items()}


def stock_rows(directory, split="train"):
    """A split as stock TensorFlow reads it, with text decoded and single values unwrapped."""

    def plain(values):
        values = [value.decode() if isinstance(value, bytes) else value for value in values]
        return values[0] if len(values) == 1 else values

    examples = map(decode_example, stock_records(shard_paths(directory, split)))
    return [{name: plain(values) for name, values in example.items()} for example in examples]


def snapshot(directory):
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=300, **options)


def data_warnings(caught):
    """The texts of our own warnings. Collecting garbage adds other libraries' at any time."""
    from tfdata_kit import DataWarning

    return [str(warning.message) for warning in caught if warning.category is DataWarning]


def listed(dataset):
    return list(dataset.as_numpy_iterator())


def plain(structure):
    import tensorflow as tf

    return tf.nest.map_structure(
        lambda t: t.to_list() if isinstance(t, tf.RaggedTensor) else t.numpy().tolist(), structure
    )


@contextlib.contextmanager
def started(*arguments, **options):
    """A Python process whose output can be read line by line. It is killed at the end."""
    command = [sys.executable, "-u", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
