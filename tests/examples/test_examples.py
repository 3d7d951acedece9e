import os
import re

from tests.support import ROOT, public, run_python, shard_paths


def test_demo_on_a_file_with_a_text_label(write, tmp_path):
    rows = "".join(f"{i % 10},w{i % 3},{'yes' if i % 10 > 4 else 'no'}\n" for i in range(400))
    source = write("x,word,the label\n" + rows, "my $file.csv")
    result = run_python(
        ROOT / "examples/demo.py", "--csv", source, "--label", "the label", "--work", tmp_path
    )
    first, last = re.search(rb"Loss went from (\S+) to (\S+)", result.stdout).groups()
    assert float(last) < float(first)


def test_housing(tmp_path):
    result = run_python(
        ROOT / "examples/housing.py", public("data/housing/housing.csv"), "--output", tmp_path
    )
    assert float(re.search(rb"Test MSE: (\S+)", result.stdout)[1]) <= 0.36
    counts = [len(shard_paths(tmp_path / "dataset", split)) for split in ("train", "valid", "test")]
    assert counts == [20, 10, 10]


def test_a_missing_compiler_is_explained(tmp_path):
    environment = {**os.environ, "CC": "no-such-compiler", "CXX": "no-such-compiler"}
    arguments = ("setup.py", "build_ext", "--build-lib", tmp_path, "--build-temp", tmp_path)
    result = run_python(*arguments, cwd=ROOT, env=environment)
    assert result.returncode == 1
    assert b"apt-get install g++" in result.stderr


def test_movielens_beats_most_popular():
    result = run_python(ROOT / "examples/movielens.py", public("data/movielens/ratings.csv"))
    popular, model = map(float, re.findall(rb"Recall@10, .*: (\S+)", result.stdout))
    assert model > popular > 0.06


def test_two_workers_finish_two_epochs_on_uneven_data():
    result = run_python(ROOT / "examples/multi_worker.py", text=True)
    assert result.returncode == 0, result.stderr
    assert (
        sorted(re.findall(r"epoch (\d): (\d+) steps", result.stdout))
        == [("0", "11")] * 2 + [("1", "11")] * 2
    )
    first, second = re.findall(r"y = (\S+) x \+ (\S+)", result.stdout)
    assert first == second
    assert [round(float(number), 1) for number in first] == [3, 1]
