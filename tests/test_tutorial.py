"""Follows docs/tutorial.md from top to bottom. A `text` block is the output of the one before."""

import contextlib
import io
import logging
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import ROOT

PAGE = ROOT / "docs" / "tutorial.md"
STEP = re.compile(
    r"^```(python|sh)\n((?:(?!```).*\n)*)```\n(?:\n```text\n((?:(?!```).*\n)*)```\n)?", re.MULTILINE
)
DECIMAL = re.compile(r"\d+\.\d+")
VARYING = re.compile(
    r"""
    [\d.,]+\ (?:s|[kM]?B(?:/s)?|rows/s)\b  # The converter's sizes and timings.
    | \d+s\ -\ \d+[mu]?s/step              # Keras's timings.
    | [·▁-█]+ | \S+\ <?\d+%,? | (?<=sample\ of\ )[\d,]+  # What `inspect` takes from a sample.
    """,
    re.VERBOSE,
)
# Training is seeded, so only the order of float operations differs between machines.
TOLERANCE = 0.02


def run_shell(code):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["sh", "-ec", code],
        env={**os.environ, "PATH": path, "PYTHONIOENCODING": "utf-8"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def run_python(code, names):
    """Returns what the code prints, with the package's warnings and log."""

    def show(message, category, *_):
        if category is tk.DataWarning:
            print(f"DataWarning: {message}")

    log, handler = logging.getLogger("tfdata_kit"), logging.StreamHandler(output := io.StringIO())
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(output))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("always", tk.DataWarning)
        warnings.showwarning = show
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        exec(compile(code, PAGE.name, "exec"), names)
    return output.getvalue()


def assert_same(language, real, shown):
    """Only Python's decimals come from training, so those of the commands must be exact."""
    real, shown = (VARYING.sub("", text) for text in (real, shown))
    if language == "python":
        numbers = [list(map(float, DECIMAL.findall(text))) for text in (real, shown)]
        assert numbers[0] == pytest.approx(numbers[1], abs=TOLERANCE), real
        real, shown = (DECIMAL.sub("#", text).replace("]", " ]") for text in (real, shown))
    assert real.split() == shown.split()


@pytest.mark.slow
def test_the_tutorial_gives_what_it_shows(tmp_path, monkeypatch):
    # In place of the block marked `setup`.
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (work := tmp_path / "build" / "tutorial").mkdir(parents=True)
    monkeypatch.chdir(work)
    monkeypatch.setenv("MPLBACKEND", "agg")
    # As in a new process. A seed that an earlier test has set would change the first shuffle.
    tf.random.set_seed(None)

    page, names = PAGE.read_text(), {}
    steps = STEP.findall(page)
    assert sum(bool(shown) for *_, shown in steps) == page.count("```text") > 0
    for language, code, shown in steps:
        real = run_shell(code) if language == "sh" else run_python(code, names)
        assert_same(language, real, shown)

    pictures = re.findall(r"!\[.*\]\((.*)\)", page)
    assert sorted(path.name for path in work.glob("*.png")) == sorted(pictures)
