import os
import re

import pytest

from tests.support import ROOT, optional, public, run_python, shard_paths


@pytest.mark.slow
def test_demo_on_a_file_with_a_text_label(write, tmp_path):
    rows = "".join(f"{i % 10},w{i % 3},{'yes' if i % 10 > 4 else 'no'}\n" for i in range(400))
    source = write("x,word,the label\n" + rows, "my $file.csv")
    result = run_python(
        ROOT / "examples/demo.py", "--csv", source, "--label", "the label", "--work", tmp_path
    )
    first, last = re.search(rb"Loss went from (\S+) to (\S+)", result.stdout).groups()
    assert float(last) < float(first)
    assert b"{'x': 0, 'word': 'w0'}" in result.stdout and b"class: no" in result.stdout


@pytest.mark.slow
def test_wide_and_deep_is_as_good_as_with_feature_space():
    result = run_python(ROOT / "examples/wide_and_deep.py", public("data/adult/adult.data"))
    ours, theirs = map(float, re.findall(rb"test AUC ([\d.]+)", result.stdout))
    assert ours > max(theirs - 0.005, 0.9)


@pytest.mark.slow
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


@pytest.mark.slow
def test_movielens_beats_most_popular():
    result = run_python(ROOT / "examples/movielens.py", public("data/movielens/ratings.csv"))
    popular, model = map(float, re.findall(rb"Recall@10, .*: (\S+)", result.stdout))
    assert model > popular > 0.06
    hit_rate, ndcg = map(float, re.search(rb"rate@10 (\S+), NDCG@10 (\S+)", result.stdout).groups())
    assert hit_rate > ndcg > 0.3


@pytest.mark.slow
def test_embedded_images_are_decoded_and_learnt():
    result = run_python(ROOT / "examples/images.py", text=True)
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"Test accuracy: (\S+)", result.stdout)[1]) > 0.9


@pytest.mark.slow
def test_two_workers_finish_two_epochs_on_uneven_data():
    result = run_python(ROOT / "examples/multi_worker.py", text=True)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"(\d+) steps", result.stdout) == ["22", "22"]
    first, second = re.findall(r"y = (\S+) x \+ (\S+)", result.stdout)
    assert first == second
    assert [round(float(number), 1) for number in first] == [3, 1]


@pytest.mark.slow
def test_streaming_from_an_embedded_broker():
    result = run_python(ROOT / "examples/streaming.py", "--rows=8000", text=True)
    losses = [float(loss) for loss in re.findall(r"mean loss (\S+)", result.stdout)]
    assert losses[-1] < 0.7 * losses[0], result.stderr
    assert "after 8000 records" in result.stdout


@pytest.mark.extras
def test_torch_recovers_the_line():
    optional("torch")
    result = run_python(ROOT / "examples/torch_line.py", text=True)
    found = re.search(r"epoch 2: y = (\S+) x \+ (\S+)", result.stdout)
    assert found, result.stderr
    assert list(map(float, found.groups())) == pytest.approx([2, 5], abs=0.03)


@pytest.mark.extras
def test_flower_server_and_two_clients():
    optional("flwr")
    result = run_python(ROOT / "examples/flower_clients.py", text=True)
    accuracies = [float(a) for a in re.findall(r"round \d: accuracy (\S+)", result.stdout)]
    assert len(accuracies) == 3, result.stdout + result.stderr
    assert not re.search("DEPRECATED|is deprecated", result.stdout + result.stderr)
    assert accuracies[-1] > 0.9


@pytest.mark.slow
def test_a_program_in_monoliths_style():
    result = run_python(ROOT / "examples/monolith_style.py", text=True)
    assert result.returncode == 0, result.stderr
    steps, first, last = map(float, re.findall(r"[\d.]+", result.stdout))
    assert (steps > 150, first, last < 0.4) == (True, 0.693, True)
