import datetime

import keras
import pytest

import tfdata_kit as tk
from tfdata_kit import features as ft

TEXT = """id,x,name,tags,on,at,big
9007199254740993,1,é,1|2,true,2024-01-02T03:04:05,0.1234567890123
,2,,,,,
"""


@pytest.fixture
def path(convert):
    types = {"at": "timestamp", "on": "bool", "big": "float64"}
    return convert(TEXT, lists={"tags": "|"}, types=types).output


def test_kept_columns_come_back_as_they_were(path):
    encoder = tk.Encoder.fit(path, {"x": ft.Numeric(), "name": ft.Lookup()})
    inputs = encoder.keras_inputs()
    model = keras.Model({"x": inputs["x"]}, 2 * inputs["x"][:, None])
    keep = ["id", "x", "name", "tags", "on", "at", "big"]
    table = tk.predict(model, tk.load(path, encode=encoder, keep=keep, batch_size=1))
    assert table.to_pydict() == {
        "id": [2**53 + 1, None],
        "x": [1, 2],
        "name": ["é", None],
        "tags": [[1, 2], []],
        "on": [True, None],
        "at": [datetime.datetime(2024, 1, 2, 3, 4, 5), None],
        "big": [0.1234567890123, None],
        "prediction": [-2, 2],
    }


def test_without_an_encoder_and_with_several_outputs(path):
    x = keras.Input((1,))
    model = keras.Model(x, {"same": x + 0, "pair": keras.ops.hstack([x, -x])})
    batches = tk.load(path, features=["x"], stack=True, keep="name", shuffle=True)
    assert tk.predict(model, batches).sort_by("same").to_pylist() == [
        {"name": "é", "same": 1, "pair": [1, -1]},
        {"name": None, "same": 2, "pair": [2, -2]},
    ]
    with pytest.raises(tk.UsageError, match="has taken 'name' out of x"):
        tk.predict(model, batches.map(lambda x: x["dense"]))
    with pytest.raises(tk.UsageError, match="never ends"):
        tk.predict(model, batches.repeat())
    with pytest.warns(tk.DataWarning, match="which shuffled row"):
        tk.predict(model, tk.load(path, features=["x"], stack=True, shuffle=True))
