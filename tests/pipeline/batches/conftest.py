import pytest

import tfdata_kit as tk
from tests.features.samples import OPTIONS, STEPS, clicks


@pytest.fixture
def path(convert, small_pieces):
    return convert(clicks(), **OPTIONS).output


@pytest.fixture
def encoder(path):
    return tk.Encoder.fit(path, STEPS, label="click")
