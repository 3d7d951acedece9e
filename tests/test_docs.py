"""Runs the manual's code, but for `notest` and `text` blocks, which need a cluster or download."""

import random
import re
import shlex

import pytest

import tfdata_kit as tk
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def clicks(rows):
    draw = random.Random(rows)
    lines = (
        f"{draw.random() < 0.3:d},{draw.randrange(9)},{i % 200 / 4},{i % 200},{draw.choice('ab')}\n"
        for i in range(rows)
    )
    return "click,position,price,item,device\n" + "".join(lines)


@pytest.mark.filterwarnings("default::tfdata_kit.DataWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_code_runs(page, write, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(clicks(1000), "train_1.csv"), write(clicks(300), "valid_1.csv")
    text, names, ran = page.read_text(), {}, 0
    if "-o clicks" not in "".join(code for _, code in BLOCK.findall(text)):
        tk.csv_to_tfrecord("train_1.csv", "clicks", vocab="device")
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            ran += 1
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            if line.startswith("tfdata-kit "):
                status, _, errors = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, (line, errors)
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((.*?)\)", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else ()
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
        ]
