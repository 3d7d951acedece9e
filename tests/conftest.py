import contextlib
import itertools
import os
import uuid
import warnings

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tfdata_kit as tk
from tfdata_kit.cli.main import main


@pytest.fixture(autouse=True)
def no_account(monkeypatch):
    """No test may reach a developer's own store."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def s3_endpoint():
    if not (endpoint := os.environ.get("TFDATA_KIT_TEST_S3")):
        pytest.skip("run this through tools/s3_server.py")
    return endpoint


@pytest.fixture
def bucket(no_account, s3_endpoint, monkeypatch):
    """A new prefix on the local server, for which the `AWS_*` variables are set."""
    from tools.s3_server import BUCKET, variables_for

    for name, value in variables_for(s3_endpoint).items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.s3)])
def place(request, tmp_path):
    """Where a dataset can go: on a disk, and in a store."""
    root = request.getfixturevalue("bucket") if request.param == "s3" else tmp_path
    return f"{root}/clicks"


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a new file."""
    numbers = itertools.count()

    def write(content, name=None):
        path = tmp_path / (name or f"input{next(numbers)}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def convert(tmp_path, write):
    """Converts content or paths into a new directory, and returns the report."""
    numbers = itertools.count()

    def convert(source, output=None, **options):
        source = write(source) if isinstance(source, str | bytes) else source
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tk.DataWarning)
            return tk.csv_to_tfrecord(source, output or tmp_path / f"out{next(numbers)}", **options)

    return convert


@pytest.fixture
def written(tmp_path):
    """Writes any table into a new directory, and returns that."""
    numbers = itertools.count()

    def written(data, **options):
        return tk.write(data, tmp_path / f"written{next(numbers)}", **options).output

    return written


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes small files cross many chunk, block and run borders."""
    monkeypatch.setattr("tfdata_kit.tables.csv.source.CHUNK_BYTES", 1024)
    monkeypatch.setattr("tfdata_kit.tables.csv.text.READ_BYTES", 256)
    monkeypatch.setattr("tfdata_kit.convert.spool.BLOCK_BYTES", 1024)
    monkeypatch.setattr("tfdata_kit.sources.shards.plan.BLOCK_BYTES", 1024)
    monkeypatch.setattr("tfdata_kit.convert.external_sort.RUN_BYTES", 4096)
    monkeypatch.setattr("tfdata_kit.convert.external_sort.PAGE_BYTES", 512)
    monkeypatch.setattr("tfdata_kit.convert.external_sort.FAN_IN", 4)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and returns its status, output and errors."""

    def cli(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit_:
            status = exit_.code
        return status, *capsys.readouterr()

    return cli


@pytest.fixture
def record_file(tmp_path):
    """Writes records with `RecordWriter` to a new file, and returns its path."""
    numbers = itertools.count()

    def record_file(records, name=None, **options):
        path = tmp_path / (name or f"records{next(numbers)}")
        with tk.RecordWriter(path, **options) as writer:
            for record in records:
                writer.write(record)
        return str(path)

    return record_file


@pytest.fixture(params=["eager", "graph", pytest.param("one-shot", marks=pytest.mark.slow)])
def read_in_mode(request):
    """Builds a dataset and lists its elements: eagerly, or through a `tf.compat.v1.Session`."""
    import tensorflow as tf

    def read(build):
        if request.param == "eager":
            return list(build().as_numpy_iterator())
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            if request.param == "graph":
                iterator = tf.compat.v1.data.make_initializable_iterator(build())
                session.run(iterator.initializer)
            else:
                iterator = tf.compat.v1.data.make_one_shot_iterator(build())
            element, found = iterator.get_next(), []
            with contextlib.suppress(tf.errors.OutOfRangeError):
                while True:
                    found.append(session.run(element))
            return found

    return read


@pytest.fixture
def flags():
    """Parses a command line of Monolith's flags, for this test only."""
    from absl import flags

    tk.define_flags()

    def parse(*arguments):
        flags.FLAGS(["test", *arguments])

    yield parse
    flags.FLAGS.unparse_flags()
