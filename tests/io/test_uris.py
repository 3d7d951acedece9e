import gzip
import io
import random
import uuid
from urllib.parse import parse_qsl, urlsplit

import fsspec
import pytest
import tensorflow as tf
from fsspec.implementations.memory import MemoryFileSystem

import tfdata_kit as tk
from tests.support import listed, snapshot, stock_rows
from tfdata_kit.pipeline.runtime.private_tf import dataset_graph


@pytest.fixture
def store():
    """In memory. It has a place for each region, wants a password, and counts its reads."""

    class Store(MemoryFileSystem):
        protocol, cachable, regions, reads = f"s{uuid.uuid4().hex}", False, {}, 0
        root = f"fsspec+{protocol}://ann:sesame@bucket"

        def __init__(self, region="home", password="sesame", **_):
            assert password == "sesame"
            super().__init__()
            self.store, self.pseudo_dirs = self.regions.setdefault(region, ({}, [""]))

        @classmethod
        def _strip_protocol(cls, path):
            parts = urlsplit(path)
            return "/" + (parts.hostname + parts.path if parts.scheme else path).strip("/")

        @staticmethod
        def _get_kwargs_from_urls(path):
            return dict(parse_qsl(urlsplit(path).query), password=urlsplit(path).password)

        def _open(self, path, mode="rb", **options):
            file = super()._open(path, mode, **options)
            return CountingFile(file.getvalue()) if mode == "rb" else file

    class CountingFile(io.BytesIO):
        def read(self, size=-1):
            Store.reads += 1
            return super().read(size)

    fsspec.register_implementation(Store.protocol, Store)
    return Store


def test_options_choose_the_store(store, convert):
    store().pipe("/bucket/in/a.csv", b"n\n0\n")
    store("a/b").pipe({"/bucket/in/a.csv": b"n\n1\n", "/bucket/in/b.csv": b"n\n2\n"})
    for name in ("in", "in/", "in/?.csv"):
        report = convert([f"{store.root}/{name}?region=a/b"])
        assert stock_rows(report.output) == [{"n": 1}, {"n": 2}]
    assert stock_rows(convert([f"{store.root}/in/?.csv"]).output) == [{"n": 0}]


def test_options_that_no_store_takes_are_refused(convert):
    with pytest.raises(tk.UsageError, match=r"ram://tables\?region=x, with its options"):
        convert(["ram://tables/a.csv?region=x"])


@pytest.mark.parametrize(
    "how", [{}, {"cycle_length": 2}, {"enable_dynamic_sharding": True}], ids=str
)
def test_records_are_read_with_the_options_and_without_showing_secrets(store, convert, how):
    files = snapshot(convert("n\n1\n2\n").output)
    store("away").pipe({f"/bucket/data/{name}": data for name, data in files.items()})
    batches = tk.PBDataset([f"{store.root}/data?region=away&token=sesame"], **how).to_batches()
    assert b"sesame" not in dataset_graph(batches)
    assert listed(batches)[0]["n"].tolist() == [1, 2]
    (shard,) = (name for name in files if name.endswith(".gz"))
    store("away").pipe(f"/bucket/data/{shard}", files[shard][:-9])
    with pytest.raises(tf.errors.DataLossError, match=r"ann:\*\*\*@bucket") as raised:
        listed(batches)
    assert "sesame" not in str(raised.value)


def test_a_conversion_shows_no_password(store, convert):
    store().pipe("/bucket/a.csv", b"a,b\n1,2\n3,4,5\n6,7\n")
    report = convert([f"{store.root}/a.csv"], on_bad_row="skip")
    assert report.rejected_rows == 1
    assert "sesame" not in repr([report, snapshot(report.output)])
    with pytest.raises(FileNotFoundError, match=r"ann:\*\*\*@bucket/b.csv"):
        convert([f"{store.root}/b.csv"])


def test_reads_are_few(store, convert):
    draw = random.Random(0)
    text = "text\n" + "".join(f"x{draw.randbytes(500).hex()}\n" for _ in range(6000))
    store().pipe("/bucket/a.csv.gz", gzip.compress(text.encode(), 1))
    assert convert([f"{store.root}/a.csv.gz"]).rows == 6000
    assert store.reads < 12


def test_a_wildcard_in_a_file_uri(convert, write, tmp_path):
    write("n\n1\n", "a1.csv"), write("n\n2\n", "a2.csv")
    assert convert([f"file://{tmp_path}/a?.csv"]).rows == 2
