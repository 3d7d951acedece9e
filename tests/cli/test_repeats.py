import pytest

from tfdata_kit.cli.main import build_parser

CONVERT = "csv2tfrecord in -o out"


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        (f"{CONVERT} --columns a --columns b,a", "columns", "a,b"),
        (f'{CONVERT} --vocab "a,b" --vocab "a,c"', "vocab", '"a,b","a,c"'),
        (f"{CONVERT} --split a=0.5 --split b=0.5", "split", "a=0.5,b=0.5"),
        (f"{CONVERT} --shards 2 --shards 2", "shards", 2),
        ("fedavg --features a --features b", "features", "a,b"),
        ("produce x --topic t --servers a:1 --servers b:1", "servers", "a:1,b:1"),
        ("head x --framing kafka_dump --framing none", "framing", ["kafka_dump", "none"]),
    ],
)
def test_lists_add_up(line, name, value, capsys):
    assert getattr(build_parser().parse_args(line.split()), name) == value
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("line", "name", "value", "loser"),
    [
        (f"{CONVERT} --name train --name test", "name", "test", "--name train"),
        (f"{CONVERT} --output other", "output", "other", "-o out"),
        (f"{CONVERT} --header --no-header", "header", False, "--header"),
        (f"{CONVERT} --split-at t=1 --split-at t=2", "split_at", "t=2", "--split-at t=1"),
        ("produce x --topic t --servers s --no-header --header", "header", True, "--no-header"),
        ("verify x --split a --split b", "split", "b", "--split a"),
    ],
)
def test_of_other_values_the_last_counts_with_a_warning(line, name, value, loser, capsys):
    assert getattr(build_parser().parse_args(line.split()), name) == value
    assert capsys.readouterr().err.startswith(f"warning: {loser} has no effect")


def test_fedavg_names_flags_that_its_other_flags_leave_idle(cli):
    errors = cli("fedavg", "--dataset", "nothing", "--alpha", 0.5, "--clients", 3)[2]
    assert "warning: --alpha 0.5 has no effect with --partition iid" in errors
    assert "--clients" not in errors
