import math

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.io.json_values import as_json, digest, dumps


def test_arrays_tensors_and_variables_are_stored_as_lists():
    arrays = [np.float32(0.5), np.arange(2), tf.constant([1.5], tf.bfloat16), tf.Variable(2)]
    arrays += [keras.Variable([3.0]), tf.ragged.constant([[1], [2, 3]])]
    assert dumps(arrays) == "[0.5, [0, 1], [1.5], 2, [3.0], [[1, 0], [2, 3]]]"


def test_what_is_read_back_keeps_its_nan():
    assert dumps({True: math.nan, "set": {1}}) == '{"true": NaN, "set": "{1}"}'
    assert dumps([{1}], otherwise=list) == "[[1]]"


def test_what_is_compared_has_one_form():
    assert as_json([1, 2]) == as_json((1, 2)) == as_json(np.array([1, 2])) == as_json({2, 1})
    assert as_json({True: math.nan, 2: b"x", 3: None}) == {"True": "nan", "2": "b'x'", "3": None}


def test_a_digest_is_as_released():
    assert digest([("a", 1), b"x"]) == "dd325985ca912d3a"
