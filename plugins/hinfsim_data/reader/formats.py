"""From a file of any supported format to a sheet."""

import contextlib
import io
import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from hinfsim import Array, InputError, require_memory, suggest

from .layout import find_layout
from .rows import sheet_of_rows
from .settings import Reading
from .sheet import Sheet
from .text import read_text


def read_sheet(path: Path, reading: Reading, names: Collection[str]) -> Sheet:
    """Read a table in the format that its suffix names. `names` help to spot the header."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".json", ".mat", ".zip", ".gz"):
        raise InputError(
            f"{path} is a {suffix} file. Save it as text (CSV), .xlsx, .parquet, .npy or .npz."
        )
    try:
        require_memory(4 * path.stat().st_size, f"Reading {path}", "Use a part of the table.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(content, str(path), reading, names)
    if suffix in (".parquet", ".npy", ".npz"):
        with _refusing_damage(str(path)):
            arrays = (_parquet if suffix == ".parquet" else _numpy)(io.BytesIO(content))
        return _of_arrays(arrays, str(path), reading)
    return read_text(content, str(path), reading, names)


def _workbook(content: bytes, source: str, reading: Reading, names: Collection[str]) -> Sheet:
    import openpyxl

    # Its warnings are about styles and extensions, which hold no data.
    with _refusing_damage(source), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
        title = reading.sheet or visible[0]
        if title not in book:
            raise InputError(f"{source} has no sheet {title}. {suggest(title, book.sheetnames)}")
        sheet = book[title]
        sheet.reset_dimensions()  # Some programs record a size that leaves rows out.
        rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
    if len(visible) > 1 and not reading.sheet:
        source += f" (sheet {title}; for another, {reading.advice('sheet', visible[1])})"
    # A number's cell has no decimal mark, whatever the spreadsheet shows.
    layout = find_layout(rows, source, attrs.evolve(reading, decimal=None), names)
    return sheet_of_rows(lambda: (row + [""] * (layout.width - len(row)) for row in rows), layout)


def _parquet(file: io.BytesIO) -> dict[str, Array]:
    try:
        from pyarrow import parquet, types
    except ImportError:
        raise InputError("Parquet needs pyarrow: pip install pyarrow.") from None

    def cells(column: Any) -> Array:
        if types.is_integer(column.type) or types.is_floating(column.type):
            return column.to_numpy()
        try:
            coded = column.combine_chunks().dictionary_encode()
        except NotImplementedError:  # Lists and records, which are no labels, but may be ignored.
            return np.array([str(cell) for cell in column.to_pylist()], object)
        labels = [str(label).strip() for label in coded.dictionary.to_pylist()]
        return np.array([*labels, ""], object)[coded.indices.fill_null(len(labels)).to_numpy()]

    table = parquet.ParquetFile(file).read(use_threads=False)
    return {
        name: cells(column)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if not name.startswith("__index_level_")  # The row labels of a pandas frame.
    }


def _numpy(file: io.BytesIO) -> dict[str, Array]:
    stored = np.load(file, allow_pickle=False)
    arrays = {"": stored} if isinstance(stored, np.ndarray) else dict(stored)
    if len(arrays) > 1:
        return arrays
    ((name, array),) = arrays.items()
    if array.dtype.names:
        return {field: array[field] for field in array.dtype.names}
    return {name if array.ndim == 1 else "": array}


def _of_arrays(arrays: Mapping[str, Array], source: str, reading: Reading) -> Sheet:
    """A vector is a column. A matrix X gives X_0, X_1 and so on, unless its name is empty."""
    is_table = all(a.ndim in (1, 2) and a.size and a.dtype.kind != "c" for a in arrays.values())
    if not is_table or len(set(map(len, arrays.values()))) != 1:
        found = ", ".join(f"{name} {a.dtype}{list(a.shape)}".strip() for name, a in arrays.items())
        raise InputError(
            f"{source} must hold real vectors or matrices with one number of rows, above 0. "
            f"It holds: {found or 'nothing'}."
        )
    header, columns = [], []
    for name, array in arrays.items():
        if array.dtype.kind not in "biufO":
            with _refusing_damage(source):
                array = np.strings.strip(array.astype(np.dtypes.StringDType())).astype(object)
        matrix = array.reshape(len(array), -1).T
        header += [name] if len(matrix) == 1 else [f"{name}_{i}" for i in range(len(matrix))]
        columns += list(matrix)
    return Sheet(
        source=source,
        reading=attrs.evolve(reading, decimal="."),
        header=None if "" in arrays else header,
        columns=columns,
        read_text=lambda positions: [columns[i] for i in positions],  # Numbers have no spelling.
        row_number=lambda row: row + 1,
    )


@contextlib.contextmanager
def _refusing_damage(source: str) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # Each library fails on a damaged file in many ways of its own.
        raise InputError(f"{source} cannot be read as what its name says: {error}") from None
