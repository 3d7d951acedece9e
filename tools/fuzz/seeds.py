"""Writes the first inputs of a target's corpus."""

import random
import shutil
import sys
from pathlib import Path

import tfdata_kit as tk
from tfdata_kit.catalog.file_scan import iter_blocks
from tfdata_kit.formats.record_file import FileFormat

FIXTURES = Path("tests/fixtures")
_TEXTS = [
    'a,b,c\n1,"x ""y""\nz",2.5e3\n08,NA,-inf\ntrue,,9007199254740993\n',
    "sep=;\r\ntitle\r\n\r\nwhen;sum;\r\n01.02.2024;1.234,5;\r\nTotal;1.234,5;\r\n",
    "```\n| a | b |\n|---|---|\n| 1 | 2 |\n```\n",
    "\ufeff\tx\tx\nkg\tm\ts\n0\t1,000\t?\n",
]
_FEATURE_LIST = (
    "# a\ncolumn_name: a, b\nfeature_name=f_a depend=a method=M slot=3 args=1,2 shared\n"
)


def write_seeds(target: str, corpus: Path) -> None:
    golden = sorted(FIXTURES.glob("golden/*.pb*")) + sorted(FIXTURES.glob("*/**/*.tfrecord*"))
    seeds: list[bytes] = []
    if target in ("cells", "dialects"):
        texts = ["@" + text for text in _TEXTS] if target == "cells" else _TEXTS
        seeds = [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16")]
    elif target == "manifest":
        seeds = [path.read_bytes() for path in FIXTURES.glob("**/_manifest.json")]
    elif target == "feature_list":
        seeds = [_FEATURE_LIST.encode()]
    elif target == "messages":
        for path in golden:
            for block in iter_blocks(
                str(path), FileFormat(None, tk.PbType.PLAINTEXT, framing=None)
            ):
                seeds += list(block)[:3]
    else:
        for path in golden:
            shutil.copy(path, corpus)
        for name in ("a.snappy", "a.zst", "a.zlib", "a.tfrecord"):
            with tk.RecordWriter(corpus / name) as writer:
                writer.write(tk.Instance(fid=[random.getrandbits(60)], label=[1]))
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
