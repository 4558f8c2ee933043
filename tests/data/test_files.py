"""Files as people save them give the clean file's values, or a message that names the cause."""

import contextlib
import csv
import io
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hinfsim import InputError
from tests.data.samples import (
    HEADER,
    ROWS,
    assert_is_the_sample,
    load,
    picked,
    save,
    text,
    with_cell,
)

UNITS = [HEADER, ["m", "kg", "", "€"], *ROWS]
ACCENTS = [["größe", "mass", "cité", "price"], *ROWS]
JAPANESE = [["寸法", "質量", "都市", "価格"], *ROWS]
FORMS = {
    "comma": text(),
    "semicolon": text(delimiter=";"),
    "tab": text(delimiter="\t"),
    "bar": text(delimiter="|"),
    "aligned": text(delimiter=" ", cell="{:>12}"),
    "aligned-left": text(delimiter=" ", cell="{:<12}"),
    "aligned-with-spaced-names": text([["a b", "c d", "e", "f"], *ROWS], " ", cell="{:>12}"),
    "blanks-and-tabs": text(delimiter=" \t", end=" \n"),
    "two-tabs": text(delimiter="\t\t"),
    "comma-and-tab": text(delimiter=",\t"),
    "padded": text(cell=" {}  "),
    "bom": "\ufeff" + text(cell='"{}"'),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "doubled-cr": text(end="\r\r\n"),
    "no-last-newline": text().rstrip(),
    "quoted-and-padded": text(cell=' "{}" '),
    "line-break-in-header": text().replace("mass", '"mass\nin kg"'),
    "trailing-separator": text(end=",\n"),
    "trailing-separator-in-rows": text([HEADER]) + text(ROWS, end=",\n"),
    "trailing-separator-in-header": text([HEADER], end=",\n") + text(ROWS),
    "margin": ",,,,\n" + text([["", *row] for row in (HEADER, *ROWS)]),
    "empty-rows": "\n" + text(end="\n\n,,,\n  \n"),
    "no-header": text(ROWS),
    "no-header-aligned": text(ROWS, " ", cell="{:>12}"),
    "accents": text(ACCENTS),
    "japanese": text(JAPANESE),
    "decimal-comma": text(delimiter=";").replace(".", ","),
    "decimal-comma-no-header": text(ROWS, ";").replace(".", ","),
    "decimal-comma-quoted": text(cell='"{}"').replace(".", ","),
    "decimal-comma-aligned": text(delimiter=" ").replace(".", ","),
    "title": "Prices, 2024\n\n" + text(),
    "padded-title": "Prices,,,\nRate,1000,,\n" + text(),
    "excel-hint": "sep=;\n" + text(delimiter=";"),
    "savetxt-header": "# " + text(delimiter=" "),
    "typeset-minus": text().replace("-", "−"),
    "wide-digits": text().replace("1", "１"),
    "stray-spelling": text(with_cell(5, 2, "OSLO")),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_that_need_no_setting(form):
    assert_is_the_sample(load(save(FORMS[form])))


@pytest.mark.parametrize("form", FORMS)
def test_reading_row_by_row_gives_what_reading_in_bulk_does(form, monkeypatch):
    monkeypatch.setattr("hinfsim_data.reader.text._in_bulk", lambda *_: None)
    assert_is_the_sample(load(save(FORMS[form])))


@pytest.mark.parametrize(
    ("content", "message", "cure"),
    [
        (text(ACCENTS).encode("cp1252"), 'encoding = "cp1252"', {"encoding": "cp1252"}),
        (text(JAPANESE).encode("cp932"), "cp932", {"encoding": "cp932"}),
        (text().encode("utf-16"), "utf-16", {"encoding": "utf-16"}),
        (text().encode("utf-16-le"), "encoding", {"encoding": "utf-16-le"}),
        (text(UNITS), "row 2 .* units_row = true", {"units_row": True}),
        ("Prices\n" + text(ROWS), "skip_rows = 1", {"skip_rows": 1}),
        ("a,b,c,d\n" + text(), "skip_rows = 1", {"skip_rows": 1}),
        (text([["size", 2020, "city", 2021], *ROWS]), "header = true", {"header": True}),
        (text([[0, 1, 2, 3], *ROWS]), "header = true", {"header": True}),
        (text(delimiter=":"), "delimiter", {"delimiter": ":"}),
    ],
    ids=lambda value: "".join(value) if isinstance(value, dict) else "",
)
def test_a_refusal_names_the_setting_that_cures_it(content, message, cure):
    with pytest.raises(InputError, match=message):
        load(save(content))
    assert_is_the_sample(load("t.csv", **cure))


def test_a_comma_before_three_digits_is_not_guessed():
    save("x;y\n1,234;5\n2,500;6\n")
    with pytest.raises(InputError, match=r'row 2, column x .* decimal = ","'):
        load("t.csv")
    assert load("t.csv", decimal=",").train.inputs.tolist() == [[1.234], [2.5]]


def test_a_point_among_decimal_commas_is_not_guessed():
    with pytest.raises(InputError, match=r'row 4, column x holds "1.234"'):
        load(save("x;y\n1,5;5\n2,5;6\n1.234;7\n"))


def test_labels_keep_their_commas_and_points_beside_decimal_commas():
    data = load(save("x;y\n1,5;St. Ives, UK\n2,5;Ely\n"))
    assert data.schema.targets.columns[0].categories == ("Ely", "St. Ives, UK")


def test_units_row_never_takes_a_row_of_data():
    assert_is_the_sample(load(save(text()), units_row=True))


def test_a_header_of_numbers_is_known_by_the_names_asked_for():
    rows = [[400, 410, "kind"], *picked([0, 1, 2], ROWS)]
    assert load(save(rows), targets=["kind"]).schema.inputs.names == ["400", "410"]


@pytest.mark.parametrize("header", [[], [["colour", "edible"]]])
def test_a_table_of_text_alone_loses_no_row(header):
    assert len(load(save(header + [["red", "yes"], ["blue", "no"]] * 5)).train) == 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        (text([HEADER]), "a header and no rows"),
        (text() + "1,2,Oslo,3,4\n", "row 32 has 5 cells"),
        (text() + "1,2,Oslo\n", "row 32 has 3 cells"),
        (text(with_cell(5, 1, ""), " "), "row 5 has 3 cells"),
        (text(with_cell(5, 2, '"Oslo')), "row 5 opens a quote"),
        (text(with_cell(5, 3, '"Oslo', picked([0, 1, 3, 2]))), "row 5 opens a quote"),
        (text(with_cell(1, 0, "oops", ROWS)), "row 1 could be a header or data"),
        ("NaN,NaN\n1,2\n3,4\n", "row 1 could be a header or data"),
        ('y\n1\n""\n3\n', "row 3 is empty"),
    ],
    ids=range(10),
)
def test_no_row_is_lost_or_shifted(content, message):
    with pytest.raises(InputError, match=message):
        load(save(content))


def test_a_workbook():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Prices")
    for row in (["Prices in 2024"], [], *([None, *row] for row in (HEADER, *ROWS))):
        sheet.append(row)
    book.save("t.XLSX")
    assert_is_the_sample(load("t.XLSX", sheet="Prices"))
    with pytest.raises(InputError, match='sheet = "Prices"'):
        load("t.XLSX")
    with pytest.raises(InputError, match="Did you mean Prices"):
        load("t.XLSX", sheet="price")
    sheet["E7"] = None
    book.save("t.XLSX")
    with pytest.raises(InputError, match="row 7, column price is empty"):
        load("t.XLSX", sheet="Prices")


def test_parquet(monkeypatch):
    frame = pd.DataFrame(ROWS, columns=HEADER, index=[f"r{i}" for i in range(len(ROWS))])
    frame.astype({"city": "category"}).to_parquet("t.parquet")
    assert_is_the_sample(load("t.parquet"))
    pd.DataFrame(with_cell(3, 0, None, ROWS), columns=HEADER).to_parquet("t.parquet")
    with pytest.raises(InputError, match="row 3, column size"):
        load("t.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        load("t.parquet")


def test_numpy_files():
    np.save("records.npy", np.rec.fromrecords(ROWS, names=HEADER))
    assert_is_the_sample(load("records.npy", targets=["price"]))
    np.savez("t.npz", X=picked([0, 1], ROWS), city=picked([2], ROWS), y=picked([3], ROWS))
    assert_is_the_sample(data := load("t.npz", targets=["y"]))
    assert data.schema.inputs.names == ["X_0", "X_1", "city"]
    np.save("t.npy", matrix := np.arange(12, dtype=np.float32).reshape(4, 3))
    assert np.array_equal(load("t.npy").train.inputs, matrix[:, :2])
    np.savez("uneven.npz", X=matrix, y=[1, 2])
    with pytest.raises(InputError, match=r"X float32\[4, 3\], y int64\[2\]"):
        load("uneven.npz")
    np.save("pickle.npy", np.array([[{}, 1]], dtype=object))
    with pytest.raises(InputError, match="allow_pickle"):
        load("pickle.npy")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.npz", "t.xls"])
def test_a_missing_or_mislabelled_file_is_named(name):
    with pytest.raises(InputError, match=name):
        load(name)
    with pytest.raises(InputError, match=name):
        load(save(text(), name))


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.lists(st.tuples(finite, finite), min_size=1, max_size=8),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from(["", "\n;"]),
)
def test_floats_are_read_exactly(rows, delimiter, ending):
    content = text([("x", "y"), *rows], delimiter) + ending.replace(";", delimiter)
    data = load(save(content))
    assert np.hstack([data.train.inputs, data.train.targets]).tolist() == list(map(list, rows))


@given(st.lists(st.text('ab ,;"\n', max_size=5).map("x{}x".format), min_size=2, max_size=6))
def test_labels_come_back_as_a_csv_writer_was_given_them(labels):
    csv.writer(written := io.StringIO()).writerows([("x", "y"), *enumerate(labels)])
    data = load(save(written.getvalue()), categories=["y"])
    assert data.schema.targets.label(data.train.targets)["y"].tolist() == labels


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*'012.,,;\t \n\n\r"#-ae\0é', "nan", "1e999", "# "]), max_size=30))
def test_any_text_gives_finite_rows_or_a_refusal(pieces):
    Path("t.csv").write_bytes("".join(pieces).encode())
    with contextlib.suppress(InputError):
        rows = load("t.csv").train
        assert len(rows)
        assert np.isfinite(rows.inputs).all()
        assert np.isfinite(rows.targets).all()
