"""Runs the manual's code. A word after a block's language names what the block needs."""

import contextlib
import random
import re
import shlex
import socket

import pytest

import tfdata_kit as tk
from tests.support import ROOT, optional, started

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh) ?(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
MARKS = {
    "": (),
    "days": (),
    "torch": pytest.mark.extras,
    "polars": pytest.mark.extras,
    "s3": pytest.mark.s3,
}
CASES = [
    pytest.param(page, need, id=f"{page.name} {need}", marks=MARKS.get(need, pytest.mark.slow))
    for page in PAGES
    if page.name != "tutorial.md"  # test_tutorial.py runs it.
    for need in sorted({need for _, need, _ in BLOCK.findall(page.read_text())})
]


def clicks(rows):
    draw = random.Random(rows)
    lines = (
        f"{draw.random() < 0.3:d},{draw.randrange(9)},{i % 200 / 4},{i % 200},{draw.choice('ab')}\n"
        for i in range(rows)
    )
    return "click,position,price,item,device\n" + "".join(lines)


def provide(need, stack, request):
    """Returns what to put in place of the manual's addresses."""
    if need == "kafka":
        broker = tk.EmbeddedBroker()
        stack.callback(lambda: broker)  # Keeps it running.
        broker.create_topic("clicks")
        return {"HOST:9092": broker.servers}
    if need == "dask":
        from distributed import LocalCluster

        settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1}
        cluster = stack.enter_context(LocalCluster(**settings))
        return {"tcp://HOST:8786": cluster.scheduler_address}
    if need == "s3":
        return {"s3://BUCKET": request.getfixturevalue("bucket")}
    if need == "days":
        for day in (1, 2, 3):
            header, *rows = clicks(100 + day).splitlines()
            lines = [f"{header},ts", *(f"{row},2024-01-0{day}" for row in rows)]
            request.getfixturevalue("write")("\n".join(lines), f"day{day}.csv")
        return {}
    if need == "service":
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return {"HOST": "127.0.0.1", "5050": str(probe.getsockname()[1])}
    if need:
        optional(need)
    return {}


@pytest.mark.filterwarnings("default::tfdata_kit.DataWarning")
@pytest.mark.parametrize(("page", "need"), CASES)
def test_the_code_runs(page, need, write, cli, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KAFKA_PASSWORD", "secret")
    write(clicks(1000), "train_1.csv"), write(clicks(300), "valid_1.csv")
    blocks = [(kind, code) for kind, own, code in BLOCK.findall(page.read_text()) if own == need]
    if "-o clicks" not in "".join(code for _, code in blocks):
        tk.csv_to_tfrecord("train_1.csv", "clicks", vocab="device")
    with contextlib.ExitStack() as stack:
        addresses, names, ran = provide(need, stack, request), {"tk": tk}, 0
        for language, code in blocks:
            for shown, real in addresses.items():
                code = code.replace(shown, real)
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
                ran += 1
            for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
                program, *arguments = shlex.split(line, comments=True) or [""]
                if program == "tfdata-kit" and arguments[0] == "serve":
                    server = stack.enter_context(started("-m", "tfdata_kit", *arguments))
                    assert "is serving" in server.stdout.readline()
                elif program == "tfdata-kit":
                    status, _, errors = cli(*arguments)
                    assert status == 0, (line, errors)
                    ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((.*?)\)", prose)):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else ()
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
        ]
