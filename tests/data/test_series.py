import numpy as np
import pytest

import hinfsim
from hinfsim import InputError, Scenario, Stop
from hinfsim_data import Series
from hinfsim_resnet import Linear
from tests.data.samples import load, save, text

COUNTING = [["u", "y"]] + [[(-1) ** t * t, 100 + t] for t in range(40)]
# The training and test records side by side, and a column with one cell.
TWO_RECORDS = text([["u1", "u2", "y1", "y2", "Ts"], [1, 2, 3, 4, 0.5]], end=",\n") + text(
    [[t % 3, t % 5, t, -t, ""] for t in range(20)], end=",\n"
)


def features(stop=None, **settings):
    dataset = Series(path=save(COUNTING), targets=["y"], standardize=False, **settings)
    scenario = Scenario(dataset=dataset, model=Linear(), stop=stop or Stop(epochs=1))
    return hinfsim.start(scenario).data


def test_a_row_holds_past_targets_then_present_and_past_inputs():
    rows = features(lags=3, input_lags=1).train
    assert rows.inputs[0].tolist() == [102, 101, 100, -3, 2]
    assert rows.targets.ravel().tolist() == list(range(103, 140))


def test_a_series_may_have_no_inputs():
    assert features(lags=2, inputs=[]).train.inputs[0].tolist() == [101, 100]
    assert load(save("1\n2\n4\n8\n"), Series, lags=2).schema.input_size == 2


@pytest.mark.parametrize("split", [{"test_fraction": 0.25}, {"test_rows": [30, 40]}])
def test_parts_follow_each_other_in_time_and_share_no_sample(split):
    data = features(Stop(epochs=1, validation_fraction=0.2, patience=2), lags=2, inputs=[], **split)
    spans = [(r.inputs.min(), r.targets.max()) for r in (data.train, data.validation, data.test)]
    assert spans == [(100, 123), (124, 129), (130, 139)]


def test_test_rows_may_come_first():
    data = load(save(COUNTING), Series, rows=[20, 40], test_rows=[5, 15])
    assert data.train.targets.ravel().tolist() == list(range(120, 140))
    assert data.test.targets.ravel().tolist() == list(range(105, 115))


def test_the_test_record_may_be_in_other_columns():
    columns = {"targets": ["y1"], "test_inputs": ["u2"], "test_targets": ["Y2"]}
    data = load(save(TWO_RECORDS), Series, ignore=["Ts"], **columns)
    assert data.schema.inputs.names == ["u1"]
    assert np.array_equal(data.test.inputs[1:, 0], np.arange(20) % 5)
    assert np.array_equal(data.test.targets[1:], -data.train.targets[1:])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shuffle": True}, "shuffle = true is not allowed"),
        ({"targets": []}, "at least one column"),
        ({"inputs": [], "lags": 0}, "nothing to predict from"),
        ({"test_inputs": ["u2"]}, "test_targets is needed"),
        ({"test_targets": ["y2"]}, "test_inputs must name"),
        ({"test_inputs": ["u2"], "test_targets": ["y1"]}, "training rows"),
        ({"test_rows": [0, 10]}, "rows is needed"),
        ({"inputs": None}, "row 3, column Ts is empty"),
    ],
)
def test_mistakes_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load(save(TWO_RECORDS), Series, **{"inputs": ["u1"], "targets": ["y1"], **settings})


def test_a_clock_is_an_input_only_on_request():
    save([["time", "y"]] + [[t / 10, t % 3] for t in range(20)])
    with pytest.raises(InputError, match=r'clock.*ignore = \["time"\]'):
        load("t.csv", Series)
    assert load("t.csv", Series, inputs=["time"]).schema.inputs.names == ["time"]
