import csv
import io
from pathlib import Path

import numpy as np
import pytest

import hinfsim
from tests.data.samples import CITIES, HEADER, ROWS, picked, save, text, train, with_cell
from tests.support import cli, toy

COLUMNS = {name: [row[i] for row in ROWS] for i, name in enumerate(HEADER)}
WITH_IDS = [["id", *HEADER]] + [[i, *row] for i, row in enumerate(ROWS)]


def predict(content, *options):
    result = cli("predict", "run", save(content, "new.csv"), *options)
    assert result.exit_code == 0, result.output
    return list(csv.reader(io.StringIO(result.stdout)))


def numbers(content, *options):
    return np.array(predict(content, *options)[1:], dtype=float).squeeze()


def refusal(content, *options):
    result = cli("predict", "run", save(content, "new.csv"), *options)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


@pytest.fixture
def expected():
    """Predictions of a run whose training file is gone."""
    result = train("run", save(WITH_IDS), targets=["price"], ignore=["id"])
    Path("t.csv").unlink()
    return result.predict(COLUMNS)


@pytest.mark.parametrize(
    "content",
    [
        WITH_IDS,
        picked([2, 1, 0]),
        text().upper(),
        text(delimiter=";").replace(".", ","),
        with_cell(3, 3, ""),
        WITH_IDS[1:],
        picked([0, 1, 2, 3], WITH_IDS[1:]),
        picked([0, 1, 2], ROWS),
    ],
    ids=range(8),
)
def test_columns_are_found_by_name_or_else_by_position(expected, content):
    assert np.array_equal(numbers(content), expected)


def test_predictions_are_in_the_users_units(expected):
    assert predict(text())[0] == ["price"]
    assert numbers(text()) == pytest.approx(COLUMNS["price"], abs=0.5)
    assert numbers([ROWS[0][:3]]) == pytest.approx(expected[0])


def test_a_run_without_a_header_goes_by_position():
    train("run", save(picked([3, 0, 1, 2], ROWS)), targets=[0])
    whole = numbers(picked([3, 0, 1, 2]))
    assert whole == pytest.approx(COLUMNS["price"], abs=0.5)
    assert np.array_equal(numbers(picked([0, 1, 2])), whole)
    assert "must have 3 or 4" in refusal(picked([0, 1]))


def test_a_run_on_arrays_goes_by_position():
    X = np.array(picked([0, 1], ROWS))
    dataset = {"kind": "arrays", "inputs": X, "targets": X.sum(axis=1)}
    result = train("run", scenario={"dataset": dataset})
    assert np.array_equal(numbers(picked([0, 1])), result.predict(X))


def test_bad_input_is_refused(expected):
    assert "no column mass" in refusal(picked([0, 2]))
    assert "row 5, column size is empty" in refusal(with_cell(5, 0, ""))
    assert "Did you mean Paris" in refusal(with_cell(5, 2, "Parsi"))
    assert "for a series" in refusal(text(), "--simulate")
    assert "no output called hidden" in refusal(text(), "--mode", "hidden")


def test_a_refusal_names_the_option_that_cures_it(expected):
    content = text().encode("utf-16")
    assert "pass --encoding" in refusal(content)
    assert np.array_equal(numbers(content, "--encoding", "utf-16"), expected)


def test_reading_settings_carry_over_but_cost_no_row():
    units = [HEADER, ["µm", "kg", "", "€"], *ROWS]
    settings = {"encoding": "cp1252", "units_row": True, "skip_rows": 1}
    train("run", save(("Title\n" + text(units)).encode("cp1252")), targets=[-1], **settings)
    assert len(numbers(text())) == len(ROWS)
    assert np.array_equal(numbers(Path("t.csv").read_bytes()), numbers(text()))


def test_out_is_written_and_overwrites_neither_data_nor_the_run():
    train("run", save(text()), targets=["price"])
    assert predict(text(), "--out", "out.csv") == []
    assert Path("out.csv").read_text() == text(predict(text()))
    Path("link.csv").symlink_to("new.csv")
    for name in ("new.csv", "link.csv", "t.csv", "run/checkpoint.h5"):
        before = Path(name).read_bytes()
        assert "would overwrite" in refusal(text(), "--out", name)
        assert Path(name).read_bytes() == before
    assert "would hold CSV" in refusal(text(), "--out", "out.xlsx")
    assert "does not exist" in refusal(text(), "--out", "nowhere/out.csv")
    assert "not a regular file" in refusal(text(), "--out", "run")


def test_labels_and_names_stay_text_in_a_spreadsheet():
    rows = [["x", "=sum"]] + [[-1, "=1+1"], [1, '"a,""b""; é"']] * 10
    train("run", save(rows), targets=[1])
    assert predict("x\n-1\n1\n") == [["'=sum"], ["'=1+1"], ['a,"b"; é']]


def test_numeric_classes_stay_numbers():
    train("run", save([[-1, -3], [1, 7]] * 10), targets=[1], task="classification")
    assert predict("-1\n1\n")[1:] == [["-3"], ["7"]]


def test_probabilities():
    train("run", save(text()), targets=["city"])
    assert predict(text(), "--mode", "probabilities")[0] == [f"city={city}" for city in CITIES]
    assert numbers(text(), "--mode", "probabilities").sum(axis=1) == pytest.approx(1)


def test_an_rbm_gives_hidden_features_or_reconstructions():
    rbm = {"model": {"kind": "gb-rbm", "hidden": 2}, "learner": {"kind": "cd"}}
    result = train("run", save(text()), ignore=["city"], scenario=rbm)
    assert numbers(text()) == pytest.approx(result.predict(COLUMNS))
    assert predict(text(), "--mode", "reconstruction")[0] == ["size", "mass", "price"]


def test_a_model_from_the_run_folder_needs_trust():
    width = len(hinfsim.run(toy(), "run").schema.inputs.columns)
    rows = [[0.5] * width] * 2
    assert "--trust" in refusal(rows)
    assert len(numbers(rows, "--trust")) == 2


def test_a_sweep_is_not_a_run():
    hinfsim.run(toy({"sweep.trials": 1}), "run", workers=1)
    assert "one of its trials" in refusal(text())


def system(steps=200):
    """Rows of a linear system of the second order."""
    u, y = np.random.default_rng(0).normal(size=steps), np.zeros(steps)
    for t in range(2, steps):
        y[t] = 0.6 * y[t - 1] - 0.2 * y[t - 2] + u[t] + 0.5 * u[t - 1]
    return [["u", "y"], *zip(u.tolist(), y.tolist(), strict=True)], y


def test_a_series_is_predicted_one_step_ahead_in_aligned_rows():
    rows, y = system()
    train("run", save(rows), kind="series", targets=["y"], lags=2)
    predicted = numbers(with_cell(len(rows), 1, "", rows))
    assert np.isnan(predicted[:2]).all()
    assert predicted[2:] == pytest.approx(y[2:], abs=0.1)
    assert "row 9, column y is empty" in refusal(with_cell(9, 1, "", rows))
    assert "only serve as history" in refusal(rows[:3])
    assert "future of u" in refusal(rows, "--ahead", 3)


def test_a_simulation_needs_only_the_first_outputs():
    rows, y = system()
    train("run", save(rows), kind="series", targets=["y"], lags=2)
    simulated = numbers(rows[:3] + [[u, ""] for u, _ in rows[3:]], "--simulate")
    assert simulated[2:] == pytest.approx(y[2:], abs=0.15)
    assert np.array_equal(numbers(rows, "--simulate"), simulated, equal_nan=True)
    no_header = rows[1:3] + [[u, ""] for u, _ in rows[3:]]
    assert np.array_equal(numbers(no_header, "--simulate"), simulated, equal_nan=True)
    assert "row 3, column y is empty" in refusal(with_cell(3, 1, "", rows), "--simulate")


def test_a_series_without_inputs_is_continued():
    wave = np.sin(np.arange(310) / 2)
    rows = [["y"], *wave[:300, None].tolist()]
    train(
        "run", save(rows), kind="series", targets=["y"], lags=2, scenario={"stop": {"epochs": 99}}
    )
    assert numbers(rows, "--ahead", 10) == pytest.approx(wave[300:], abs=0.02)
