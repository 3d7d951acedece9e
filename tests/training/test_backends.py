import os

import pytest

from tests.support import ROOT, optional, run_python


@pytest.mark.extras
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_on_another_backend_of_keras(backend):
    optional(backend)
    checks = ("-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/training/backend_checks.py")
    result = run_python(*checks, cwd=ROOT, env=os.environ | {"KERAS_BACKEND": backend}, text=True)
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout
