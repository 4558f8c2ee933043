"""A small table, and ways to save and load it."""

from pathlib import Path

import numpy as np

import hinfsim
from hinfsim_data import Table

HEADER = ["size", "mass", "city", "price"]
CITIES = ["Oslo", "Paris", "Rome"]
_rng = np.random.default_rng(0)
ROWS = [
    [round(size, 4), round(1000 + 100 * mass, 2), CITIES[i % 3], round(size + mass + i % 3, 4)]
    for i, (size, mass) in enumerate(_rng.normal(size=(30, 2)).tolist())
]


def text(rows=(HEADER, *ROWS), delimiter=",", end="\n", cell="{}"):
    return "".join(delimiter.join(cell.format(c) for c in row) + end for row in rows)


def save(content, name="t.csv"):
    """Write text, bytes or rows."""
    content = content if isinstance(content, str | bytes) else text(content)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def picked(columns, rows=(HEADER, *ROWS)):
    return [[row[i] for i in columns] for row in rows]


def with_cell(row, column, cell, rows=(HEADER, *ROWS)):
    """The rows with one cell changed. `row` counts from 1, as in an editor."""
    rows = [list(cells) for cells in rows]
    rows[row - 1][column] = cell
    return rows


def load(path, kind=Table, **settings):
    return kind(path=path, **{"targets": [-1], **settings}).load(np.random.default_rng(0))


def assert_is_the_sample(data):
    assert data.train.inputs.tolist() == [[a, b, CITIES.index(c)] for a, b, c, _ in ROWS]
    assert data.train.targets.tolist() == picked([3], ROWS)
    assert not data.schema.is_classification


def train(out, path="t.csv", *, scenario=(), **dataset):
    tables = {
        "dataset": {"kind": "table", "path": path, **dataset},
        "model": {"kind": "linear"},
        "learner": {"kind": "g-ehf"},
        "stop": {"epochs": 3},
    }
    return hinfsim.run(tables | dict(scenario), out)
