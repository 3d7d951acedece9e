import os
import signal

import pytest

from tests.support import ROOT, run_python

pytestmark = pytest.mark.slow

LOAD = "from tfdata_kit.cli.quiet_start import load_tensorflow; load_tensorflow()"
# As various builds of TensorFlow 2.16 to 2.22 print it.
NOISE = """\
2024-05-01 10:00:00.794722: I tensorflow/core/util/port.cc:113] oneDNN custom operations are on.
2024-05-01 10:00:00.8: E external/cuda_fft.cc:479] Unable to register cuFFT factory: Attempting
WARNING: All log messages before absl::InitializeLog() is called are written to STDERR
W0000 00:00:1714557600.845581    7270 computation_placer.cc:177] computation placer already
E0000 00:00:1714557600.3    7270 cuda_platform.cc:57] failed call to cuInit: UNKNOWN ERROR (303)
=== Source Location Trace: ===
external/xla/xla/stream_executor/cuda/cuda_status.cc:50

"""
ERROR = "E0000 00:00:1.3 7 cuda.cc:57] failed call to cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH\n"


def environment(**more):
    return {name: own for name, own in os.environ.items() if not name.startswith("TF_")} | more


@pytest.fixture
def load_fake(tmp_path):
    def load(ending):
        (tmp_path / "tensorflow.py").write_text(
            f"import os\nos.write(2, {(NOISE + ERROR).encode()})\n{ending}\n"
        )
        return run_python("-c", LOAD, env=environment(PYTHONPATH=f"{tmp_path}:{ROOT}"))

    return load


@pytest.mark.parametrize("level", [{}, {"TF_CPP_MIN_LOG_LEVEL": "0"}])
def test_a_command_is_quiet_unless_asked(convert, level):
    data = convert("x,y\n" + "".join(f"{n},{n % 2}\n" for n in range(40))).output
    result = run_python(
        *("-m", "tfdata_kit", "fedavg", "--dataset", data, "--label", "y", "--clients", 2),
        *("--rounds", 1, "--hold-out", 0.2),
        env=environment(TF_ENABLE_ONEDNN_OPTS="1", **level),
    )
    assert result.returncode == 0, result.stderr.decode()
    if level:
        assert b"oneDNN" in result.stderr
    else:
        lines = result.stderr.decode().splitlines()
        assert [line.split()[0] for line in lines] == ["Learning", "round"], lines


def test_a_real_error_shows_without_the_noise(load_fake):
    result = load_fake("class config: list_physical_devices = list")
    assert (result.returncode, result.stderr.decode()) == (0, ERROR)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("raise ImportError('no libcuda')", 1), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)],
)
def test_a_failed_import_shows_everything(load_fake, ending, status):
    result = load_fake(ending)
    assert result.returncode == status
    assert result.stderr.decode().count(NOISE + ERROR) == 1
    assert (b"ImportError: no libcuda" in result.stderr) == (status == 1)
