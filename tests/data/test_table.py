"""Choosing columns, what their cells mean, test rows, and going on from an earlier run."""

import unicodedata

import numpy as np
import pytest

import hinfsim
from hinfsim import InputError
from tests.data.samples import (
    CITIES,
    HEADER,
    ROWS,
    assert_is_the_sample,
    load,
    picked,
    save,
    text,
    train,
    with_cell,
)

WITH_IDS = [["id", *HEADER]] + [[f"p{i}", *row] for i, row in enumerate(ROWS)]


def categories(encoding, column=0):
    return encoding.columns[column].categories


@pytest.mark.parametrize(
    "cell", ["", " ", "NaN", "inf", "n/a", "#DIV/0!", "broken", "1_0", "1e999"]
)
@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize("row", [2, 280])
def test_a_bad_cell_is_reported_with_the_files_row_and_column(cell, column, row):
    rows = with_cell(row, column, cell, [HEADER, *ROWS * 10])
    with pytest.raises(InputError, match=f"t.csv: row {2 * row}, column {HEADER[column]} "):
        load(save("\n" + text(rows, end="\n\n")))


@pytest.mark.parametrize("cell", ["", "NaN", "NA", "?", "#N/A", "7"])
def test_a_gap_or_a_number_among_labels_is_reported(cell):
    with pytest.raises(InputError, match="row 9, column city "):
        load(save(with_cell(9, 2, cell)))


@pytest.mark.parametrize("form", ["{} kg", "${}", "{}%", "USD {}", "1 00{}", "2024-01-{}"])
def test_numbers_in_disguise_never_become_classes(form):
    with pytest.raises(InputError, match="column y"):
        load(save([["x", "y"]] + [[i, form.format(i)] for i in range(10, 40)]))


def test_columns_go_by_name_in_any_case_or_by_position():
    save(WITH_IDS)
    assert_is_the_sample(load("t.csv", targets=["PRICE"], ignore=["Id"]))
    assert_is_the_sample(load("t.csv", targets=[4], inputs=[1, "Mass", -2]))
    assert load("t.csv", targets=[], ignore=[0]).schema.inputs.names == HEADER
    save([["x", unicodedata.normalize("NFD", "Durée")], [1, 2]])
    assert load("t.csv", targets=["durée"]).train.targets.tolist() == [[2]]


def test_names_that_differ_only_in_case_stay_apart():
    assert load(save("t,T\n1,2\n"), targets=["T"]).train.targets.tolist() == [[2]]


def test_an_unused_column_may_hold_anything():
    rows = with_cell(4, 0, "", with_cell(3, 0, "NaN", WITH_IDS))
    assert_is_the_sample(load(save(rows), ignore=["id"]))


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([HEADER, *ROWS], {"targets": ["prise"]}, "Did you mean price"),
        ([HEADER, *ROWS], {"targets": [4]}, "columns 0 to 3"),
        ([HEADER, *ROWS], {"targets": [3, "price"]}, "twice"),
        ([HEADER, *ROWS], {"inputs": ["size", "price"]}, "price, which is a target"),
        ([HEADER, *ROWS], {"inputs": []}, "no input columns"),
        ([HEADER, *ROWS], {"targets": ["city"], "task": "regression"}, "row 2, column city"),
        ([HEADER, *ROWS], {"rows": [0, 31]}, "past the 30 rows"),
        ([HEADER, *ROWS], {"rows": [5]}, "start, stop"),
        ([HEADER, *ROWS], {"rows": [0, 20], "test_rows": [19, 30]}, "overlap"),
        ([HEADER, *ROWS], {"test_path": "t.csv"}, "training rows"),
        ([HEADER, *ROWS], {"encoding": "hex"}, "not a text encoding"),
        ([HEADER, *ROWS], {"delimiter": ",,"}, "one character"),
        (ROWS, {"targets": ["price"]}, "no header, so give a position"),
        (with_cell(1, 0, "mass"), {}, "2 columns called mass"),
        (with_cell(1, 0, ""), {}, r"no name.*ignore = \[0\]"),
        (WITH_IDS, {}, r'identifier.*ignore = \["id"\]'),
    ],
)
def test_mistakes_are_refused(rows, settings, message):
    with pytest.raises(InputError, match=message):
        load(save(rows), **settings)


def test_text_targets_are_classes_and_numbers_are_on_request():
    assert categories(load(save(text()), targets=["city"]).schema.targets) == tuple(CITIES)
    save("x,y\n1,10\n2,2.0\n3,2\n")
    assert not load("t.csv").schema.is_classification
    assert repr(categories(load("t.csv", task="classification").schema.targets)) == "(2, 10)"
    with pytest.raises(InputError, match="row 3, column y"):
        load(save("x,y\n1,0\n2,NA\n3,1\n"), task="classification")


@pytest.mark.parametrize(
    "labels", [("1", "2", "4+"), ("007", "7"), ("EU", "NA"), ("AABB", "AaBb"), (4, 6, 12)], ids=str
)
def test_categories_are_taken_as_they_are(labels):
    rows = [["kind", "y"]] + [[label, i] for i, label in enumerate(labels)]
    data = load(save(rows), categories=["kind"])
    assert categories(data.schema.inputs) == labels
    assert data.train.inputs.ravel().tolist() == list(range(len(labels)))


def test_letter_case_counts_in_short_labels_unless_long_ones_vary_too():
    def found(*labels):
        return categories(load(save([["x", "y"], *enumerate(labels)])).schema.targets)

    assert found("a", "A", "a") == ("A", "a")
    assert found("yes", "no", "yes", "no", "Yes", "No") == ("no", "yes")


def test_a_test_file_is_matched_by_name_and_may_bring_new_labels():
    save("PRICE;extra;City;mass;size\n1,5;;rome;2;3\n4;;Bern;5;6\n", "test.csv")
    data = load(save(text()), test_path="test.csv")
    assert data.test.targets.tolist() == [[1.5], [4]]
    assert data.schema.inputs.label(data.test.inputs)["city"].tolist() == ["Rome", "Bern"]
    assert data.schema.inputs.label(data.train.inputs)["city"].tolist() == CITIES * 10
    save(with_cell(4, 1, "?"), "test.csv")
    with pytest.raises(InputError, match=r"test.csv: row 4, column mass"):
        load("t.csv", test_path="test.csv")


def test_row_ranges_count_rows_of_data_and_errors_count_the_files():
    data = load(save(with_cell(2, 0, "")), rows=[1, 21], test_rows=[21, 30])
    assert data.train.targets.tolist() == picked([3], ROWS[1:21])
    assert data.test.targets.tolist() == picked([3], ROWS[21:])
    with pytest.raises(InputError, match="row 25, column size"):
        load(save(with_cell(25, 0, "")), test_rows=[20, 30])


def test_a_run_learns_the_sample_and_resumes_from_a_moved_file():
    save(text())
    assert train("run", targets=["price"], test_fraction=0.2).metrics["test_rmse"] < 0.5
    overrides = {"dataset.path": save(text(delimiter=";"), "moved.csv"), "stop.epochs": 5}
    assert hinfsim.resume("run", overrides=overrides).epochs == 5


LATER = [row for row in ROWS if row[2] != "Oslo"][:8]


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (picked([3, 2, 0, 1], [HEADER, *LATER]), {"targets": ["price"]}),
        ([[str(cell).upper() for cell in row] for row in (HEADER, *LATER)], {"targets": ["price"]}),
        ([["note", *HEADER]] + [["", *row] for row in LATER], {"targets": [-1]}),
        (LATER, {"targets": ["price"]}),
        (LATER, {"targets": [-1]}),
        ([HEADER, *LATER], {}),
    ],
)
def test_start_from_matches_columns_and_labels_tolerantly(rows, settings):
    train("june", save(text()), targets=["price"])
    start = {"start_from": "june"}
    clean = train(None, save([HEADER, *LATER]), targets=["price"], scenario=start)
    assert np.array_equal(
        train(None, save(rows), **settings, scenario=start).weights, clean.weights
    )


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (with_cell(6, 2, "Bern"), {}, "row 6, column city .* Oslo, Paris, Rome"),
        (picked([0, 2, 3]), {}, "no column mass"),
        ([HEADER, *ROWS], {"targets": ["size"]}, "targets must be those of start_from"),
        ([HEADER, *ROWS], {"ignore": ["size"]}, "ignore names size"),
        ([HEADER, *ROWS], {"kind": "series", "targets": [3]}, "no lags"),
    ],
)
def test_start_from_refuses_other_data(rows, settings, message):
    train("june", save(text()), targets=["price"])
    with pytest.raises(InputError, match=message):
        train(None, save(rows), **settings, scenario={"start_from": "june"})
