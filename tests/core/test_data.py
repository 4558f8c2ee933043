import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

import hinfsim
from hinfsim import Data, InputError, Lags, Schema
from tests.support import assert_same_run
from tests.toys import Line, Noisy

FRAME = pd.DataFrame({"size": [1.0, 2.0, 6.0], "colour": ["red", "青", "red"], "same": [0.1] * 3})


@given(st.integers(0, 2**32), st.sampled_from([1e-300, 1e-9, 1.0, 1e9, 1e300]))
def test_standardising_equals_scikit_learns_in_any_unit(seed, unit):
    x = np.random.default_rng(seed).normal(3, 2, size=(9, 4))
    x[:, 1] = 0.1
    x[:, 2] = 0
    data = Data.of(x * unit)
    encoding = data.standardizing_schema().inputs
    features = encoding.encode(data.train.inputs)
    assert_allclose(features, StandardScaler().fit_transform(x), atol=1e-12)
    assert_allclose(encoding.decode(features), x * unit, rtol=1e-9)


@pytest.mark.parametrize("rows", [1001, 1024])
def test_many_rows_are_encoded_like_one(rows):
    data = Data.of(np.random.default_rng(0).normal(3, 2, size=(rows, 3)))
    encoding, values = data.standardizing_schema().inputs, data.train.inputs
    assert_array_equal(encoding.encode(values), [encoding.encode(row[None])[0] for row in values])


def test_text_is_one_hot_and_comes_back():
    data = Data.of(FRAME)
    schema = Schema.from_table(json.loads(json.dumps(data.standardizing_schema().to_table())))
    features = schema.encode(schema.read(FRAME[["same", "colour", "size"]])).inputs
    assert_array_equal(features[:, 1:], [[1, 0, 0], [0, 1, 0], [1, 0, 0]])
    columns = schema.inputs.label(schema.inputs.decode(features))
    assert columns["colour"].tolist() == ["red", "青", "red"]
    assert_allclose(columns["size"], [1, 2, 6])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FRAME.assign(size=[1, np.nan, 2]), "Row 2 of column size holds nan"),
        (FRAME.assign(colour=["red", "red", "rad"]), 'Row 3 of column colour holds "rad"'),
        (FRAME.rename(columns={"size": "sise"}), "Column size is missing. Did you mean sise?"),
        (np.zeros((2, 5)), "5 columns where 3 are needed"),
    ],
)
def test_bad_rows_are_named(table, message):
    with pytest.raises(InputError, match=message):
        Data.of(FRAME).schema.read(table)


def test_a_word_among_numbers_never_makes_classes():
    with pytest.raises(InputError, match="all numbers or all labels"):
        Data.of(np.zeros((3, 1)), np.array([1.5, "n/a", 2.5], dtype=object))


def test_a_split_loses_no_row_and_scaling_ignores_the_test_rows():
    data = Data.of(np.arange(50.0), np.arange(50.0)).hold_out("test", 0.2, np.random.default_rng(0))
    assert len(data.test) == 10
    assert sorted([*data.train.inputs[:, 0], *data.test.inputs[:, 0]]) == list(range(50))
    assert_allclose(data.standardizing_schema().inputs.offset, data.train.inputs.mean())


def test_a_series_is_split_in_time_and_lagged():
    t = np.arange(10.0)
    data = Data.of(100 + t, t, lags=Lags(inputs=1, targets=2))
    data = data.hold_out("test", 0.4, np.random.default_rng(0))
    test = data.schema.encode(data.test)
    assert_array_equal(test.inputs, [[7, 6, 108, 107], [8, 7, 109, 108]])
    assert_array_equal(test.targets, [[8], [9]])


def test_a_free_run_feeds_back_its_own_outputs():
    u = np.random.default_rng(0).normal(size=12)
    data = Data.of(u, np.ones(12), lags=Lags(inputs=0, targets=2))
    y = [1.0, 1.0]
    for t in range(2, 12):
        y.append(0.5 * y[-1] - 0.2 * y[-2] + u[t])
    inputs = data.schema.encode(data.train).inputs
    simulated = Line().build(data.schema).simulate(np.array([0.5, -0.2, 1]), inputs)
    assert_allclose(simulated[:, 0], y[2:])


def test_a_run_on_a_data_frame_is_stored_and_resumed():
    scenario = hinfsim.Scenario(
        dataset=hinfsim.Arrays(inputs=FRAME, targets=pd.Series([1.0, 2.0, 3.0], name="price")),
        model=Line(),
        learner=Noisy(),
        stop=hinfsim.Stop(epochs=9),
    )
    whole = hinfsim.run(scenario, "whole")
    hinfsim.run(scenario, "parts", overrides={"stop.epochs": 4})
    hinfsim.resume("parts", overrides={"stop.epochs": 9}, components=[Line, Noisy])
    assert_same_run("whole", "parts")
    loaded = hinfsim.load("parts", components=[Line])
    assert_array_equal(loaded.load_data().train.inputs, hinfsim.start(scenario).data.train.inputs)
    assert_array_equal(loaded.predict_columns(FRAME)["price"], whole.predict(FRAME))
