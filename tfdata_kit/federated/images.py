"""MNIST, Fashion-MNIST and CIFAR-10, from `keras.datasets` or a directory."""

import gzip
import math
import struct
import zipfile
import zlib
from pathlib import Path

import keras
import numpy as np

from tfdata_kit.errors import DataError, unknown_name
from tfdata_kit.io import decompression
from tfdata_kit.io.filesystem import PathLike, not_found

NAMES = ("mnist", "fashion-mnist", "cifar10")
Pair = tuple[np.ndarray, np.ndarray]
_CIFAR_ROW = 1 + 3 * 32 * 32


def load_images(name: str, directory: PathLike | None = None) -> tuple[Pair, Pair]:
    """Training and test `(x, y)`, with float32 pixels from 0 to 1 and a channel axis.

    A directory holds the four IDX files, perhaps gzipped; or CIFAR-10's binary batches; or
    `<name>.npz` with `x_train`, `y_train`, `x_test` and `y_test`.
    """
    if name not in NAMES:
        raise unknown_name("dataset", name, NAMES)
    if directory is None:
        try:
            pairs = getattr(keras.datasets, name.replace("-", "_")).load_data()
        except Exception as error:  # Keras raises a bare Exception.
            raise OSError(f"Cannot download {name}, so pass its directory. {error}") from None
    elif (archive := Path(directory, f"{name}.npz")).exists():
        pairs = _npz(archive)
    elif name == "cifar10":
        pairs = [_cifar(Path(directory), f"{part}_batch*.bin") for part in ("data", "test")]
    else:
        pairs = [
            (_idx(Path(directory), f"{part}-images"), _idx(Path(directory), f"{part}-labels"))
            for part in ("train", "t10k")
        ]
    train, test = (
        (x.reshape(*x.shape[:3], -1) / np.float32(255), y.reshape(-1).astype(np.int64))
        for x, y in pairs
    )
    return train, test


def _npz(path: Path) -> list[Pair]:
    try:
        with np.load(path) as arrays:
            pairs = [(arrays[f"x_{part}"], arrays[f"y_{part}"]) for part in ("train", "test")]
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} needs x_train, y_train, x_test and y_test: {error}") from None
    if any(x.dtype.kind not in "iu" for x, _ in pairs):
        raise DataError(f"{path} must hold pixels as whole numbers from 0 to 255.")
    return pairs


def _idx(directory: Path, stem: str) -> np.ndarray:
    path = next((p for p in sorted(directory.glob(f"{stem}?idx*")) if p.is_file()), None)
    if path is None:
        raise not_found(str(directory / f"{stem}-idx*"))
    try:
        data = path.read_bytes()
        if decompression.detect(path.name, data, is_text=False) == "gzip":
            data = gzip.decompress(data)
        shape = struct.unpack_from(f">{data[3]}I", data, 4)
        if data[:3] == b"\0\0\x08" and len(data) == 4 + 4 * len(shape) + math.prod(shape):
            return np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
    except (EOFError, IndexError, gzip.BadGzipFile, struct.error, zlib.error):
        pass
    raise DataError(f"{path} is not a whole IDX file of bytes. Download it again.")


def _cifar(directory: Path, pattern: str) -> Pair:
    if not (paths := sorted(directory.rglob(pattern))):
        raise not_found(str(directory / pattern))
    for path in paths:
        if path.stat().st_size % _CIFAR_ROW:
            raise DataError(f"{path} is not a whole CIFAR-10 batch. Download it again.")
    rows = np.concatenate([np.fromfile(path, np.uint8) for path in paths]).reshape(-1, _CIFAR_ROW)
    return rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[:, 0]
