import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

import tfdata_kit as tk
from tests.support import run_python, shard_paths, stock_rows

TABLE = "a,b,t\n1,0.5,x\n2,,y\n3,1.5,z\n"


def test_convert_inspect_head_verify(cli, write, tmp_path):
    output = tmp_path / "out"
    status, text, _ = cli(
        "csv2tfrecord", write(TABLE), "-o", output, "--shards", 2, "--pack", "v=a,b"
    )
    assert status == 0
    assert all(part in text for part in ("3 rows", "2 shards", "B in", "rows/s", "float32[2]"))
    assert "float32[2]" in cli("inspect", output)[1]
    assert json.loads(cli("inspect", output, "--json")[1])["records"] == 3
    assert json.loads(cli("head", output, "-n", 2, "--json")[1]) == [
        {"t": "x", "v": [1, 0.5]},
        {"t": "y", "v": [2, None]},
    ]
    assert cli("verify", output)[:2] == (0, "OK: 3 records in 2 files\n")


@pytest.mark.parametrize("compression", ["gzip", "zlib", "none"])
def test_verify_finds_any_changed_byte(cli, convert, compression):
    output = convert(TABLE, shards=2, compression=compression).output
    shard = Path(shard_paths(output)[1])
    data = shard.read_bytes()
    for offset in range(len(data)):
        shard.write_bytes(data[:offset] + bytes([data[offset] ^ 4]) + data[offset + 1 :])
        status, text, _ = cli("verify", output, "--json")
        assert (status, [p["file"] for p in json.loads(text)["problems"]]) == (1, [str(shard)])


def test_verify_names_the_offset_and_every_bad_shard(cli, convert, small_pieces):
    output = convert("n\n" + "1\n" * 900, shards=3, compression="none").output
    first, second, third = map(Path, shard_paths(output))
    data = bytearray(first.read_bytes())
    frame = len(data) // 300
    data[100 * frame + 15] ^= 1
    first.write_bytes(data)
    second.write_bytes(second.read_bytes()[:50])
    third.rename(third.with_name("old_00000-of-00001.tfrecord"))
    status, text, _ = cli("verify", output)
    assert status == 1
    assert f"{first}, byte {100 * frame}:" in text
    assert f"{second}, byte 50: the shard is cut off" in text
    assert f"{third}: the shard is missing" in text
    assert "old_00000-of-00001.tfrecord: the manifest does not list" in text


def test_exit_statuses(cli, write, tmp_path):
    output = ("-o", tmp_path / "out")
    assert cli("csv2tfrecord", write("a,b\n1,2\n3\n4,5\n"), *output)[0] == 1
    assert cli("csv2tfrecord", write(TABLE), *output, "--shards", 0)[0] == 2
    assert cli("csv2tfrecord", tmp_path / "absent.csv", *output)[0] == 2
    assert cli("nonsense")[0] == 2
    status, text, errors = cli("head", write(TABLE), "--json")
    assert (status, json.loads(text)["ok"]) == (1, False)
    assert errors.startswith("error: ")


def test_control_characters_never_reach_the_terminal(cli, write, tmp_path):
    source = write("\x1b[2Jtitle\n[red]a\x1b]0;x\x07,b\n\x9b\x7f\u202ex,1\ny,2\n", "\x1b[1m.csv")
    output = tmp_path / "\x1b[5m"
    shown = [cli("csv2tfrecord", source, "-o", output), cli("csv2tfrecord", source, "-o", output)]
    shown += [cli(command, output) for command in ("head", "inspect")]
    text = "".join(out + err for _, out, err in shown)
    assert "[red]a" in text
    assert text.replace("\n", "").isprintable()


def test_stdin_and_non_latin_names_in_the_c_locale(tmp_path):
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = tmp_path / "выход"
    arguments = ("-m", "tfdata_kit", "csv2tfrecord", "-", "-o", output, "--type", "год=string")
    result = run_python(*arguments, input="год,b\n1,é\n".encode(), env=environment)
    assert result.returncode == 0, result.stderr
    assert stock_rows(output) == [{"год": "1", "b": "é"}]
    assert run_python("-m", "tfdata_kit", "head", output, env=environment).returncode == 0


def test_a_terminal_gets_a_progress_bar(write, tmp_path):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "tfdata_kit",
        "csv2tfrecord",
        write(TABLE),
        "-o",
        tmp_path / "o",
    ]
    subprocess.run(command, stderr=theirs, check=True, env={**os.environ, "TERM": "xterm"})
    assert b"Writing shards" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)


def test_only_what_a_command_needs_is_imported(convert, write, tmp_path):
    def imported(*arguments):
        result = run_python("-X", "importtime", "-m", "tfdata_kit", *arguments)
        assert result.returncode == 0
        return {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}

    assert not {"tensorflow", "pyarrow", "numpy"} & imported("--help")
    assert {"tensorflow", "numpy"} & imported(
        "csv2tfrecord", write(TABLE), "-o", tmp_path / "o"
    ) == {"numpy"}
    for command in ("inspect", "head", "verify"):
        assert "tensorflow" not in imported(command, tmp_path / "o")


def test_verify_checks_every_split_of_several_datasets(cli, convert):
    paths = [convert("n\n1\n").output for _ in range(2)]
    convert("n\n2\n", paths[1], name="valid")
    assert cli("verify", *paths)[:2] == (0, "OK: 3 records in 3 files\n")
    os.remove(shard_paths(paths[1], "valid")[0])
    assert cli("verify", *paths)[0] == 1


def test_produce_refuses_a_shard_that_is_cut_off(cli, convert):
    path = convert("n\n1\n").output
    os.truncate(shard_paths(path)[0], 0)
    status, _, errors = cli("produce", path, "--topic", "t", "--servers", "127.0.0.1:1")
    assert (status, "cut off" in errors) == (1, True)


def test_inspect_names_a_layout_as_the_flags_take_it(cli, record_file):
    column = {"name": "a", "feature": [{"float_list": {"value": [1]}}]}
    path = record_file([tk.ExampleBatch(batch_size=1, named_feature_list=[column])])
    found = json.loads(cli("inspect", path, "--json")[1])
    framing = [name for name, is_on in found["framing"].items() if is_on]
    assert cli("verify", path, "--record-type", found["record_type"], "--framing", *framing)[0] == 0


@pytest.mark.filterwarnings("default::tfdata_kit.DataWarning")
def test_warnings_are_printed_plainly(cli, record_file, write, tmp_path):
    record_file([tk.Instance(fid=[1], label=[1])], "logs/part-0")
    write("notes", "logs/README.md")
    status, _, errors = cli("verify", tmp_path / "logs")
    assert (status, errors.count("\n")) == (0, 1)
    assert errors.startswith("warning: Skipped 1 file")


@pytest.mark.slow
def test_a_plot_from_a_notebooks_shell(convert, tmp_path):
    data = convert("x,y\n" + "".join(f"{n},{n % 2}\n" for n in range(40))).output
    result = run_python(
        *("-m", "tfdata_kit", "fedavg", "--dataset", data, "--label", "y", "--clients", 2),
        *("--rounds", 1, "--plot", tmp_path / "curves.png"),
        env=os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
    )
    assert result.returncode == 0, result.stderr.decode()
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
