import errno
import os
import stat

import pytest

from tfdata_kit.io.atomic import AtomicFile


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a [1]").write_bytes(b"old")
    return str(tmp_path / "a [1]")


@pytest.fixture
def steps(monkeypatch):
    """What is synced and renamed, in order. A file is noted by its size."""
    noted, replace = [], os.replace

    def fsync(descriptor):
        status = os.fstat(descriptor)
        noted.append("directory" if stat.S_ISDIR(status.st_mode) else status.st_size)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(os, "replace", lambda *paths: (noted.append("rename"), replace(*paths)))
    return noted


def test_the_file_is_on_disk_before_it_replaces_the_earlier_one(path, tmp_path, steps):
    file = AtomicFile(path)
    file.write(b"newer")
    assert contents(tmp_path)["a [1]"] == b"old"
    file.commit()
    assert (contents(tmp_path), steps) == ({"a [1]": b"newer"}, [5, "rename", "directory"])


def test_an_interrupted_block_leaves_only_the_earlier_file(path, tmp_path):
    with pytest.raises(KeyboardInterrupt), AtomicFile(path).committing() as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a [1]": b"old"}


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_full_disk_names_the_file(step, path, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, step, no_room)
    with pytest.raises(OSError, match=r"Cannot write .*a \[1\]: No space.* is whole"):
        AtomicFile(path).commit()
    assert contents(tmp_path) == {"a [1]": b"old"}


def test_nothing_is_published_after_a_failed_write(path, tmp_path):
    file = AtomicFile(path)
    with pytest.raises(TypeError):
        file.write("text")
    with pytest.raises(ValueError, match="closed"):
        file.commit()
    assert contents(tmp_path) == {"a [1]": b"old"}


def test_an_only_writer_removes_what_was_abandoned_of_its_own_file(path, tmp_path):
    killed, other = (AtomicFile(name, is_only_writer=True) for name in (path, path + "b"))
    AtomicFile(path, is_only_writer=True).commit()
    other.commit()
    assert contents(tmp_path) == {"a [1]": b"", "a [1]b": b""}
    killed.discard()


def test_of_two_writers_the_last_wins(path, tmp_path):
    with AtomicFile(path).committing() as last, AtomicFile(path).committing() as first:
        first.write(b"first")
        last.write(b"last")
    assert contents(tmp_path) == {"a [1]": b"last"}


def test_staging_holds_the_hidden_file(path, tmp_path):
    (staging := tmp_path / "staging").mkdir()
    with AtomicFile(path, staging=str(staging)).committing():
        assert (len(contents(staging)), contents(tmp_path)) == (1, {"a [1]": b"old"})
    assert (contents(staging), contents(tmp_path)) == ({}, {"a [1]": b""})


def test_the_mode_follows_the_umask_and_any_name_fits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o027)
    try:
        AtomicFile("n" * 255).commit()
    finally:
        os.umask(umask)
    assert stat.S_IMODE(os.stat("n" * 255).st_mode) == 0o640
