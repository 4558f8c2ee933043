"""From a file of any supported format to a sheet."""

import codecs
import contextlib
import csv
import io
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import attrs
import numpy as np

from hinfsim import Array, InputError, require_memory, suggest

from .layout import WIDE_GAP, Layout, Row, filled, find_delimiter, find_layout, split, trimmed
from .reading import Reading
from .sheet import Sheet

TEXT = np.dtypes.StringDType()
BLOCK_ROWS = 500

# A leading zero marks a code, such as 007, which has to keep its spelling if it is a label.
_is_plain_number = re.compile(r"[+-]?(?!0\d)(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?").fullmatch


def read_sheet(path: Path, reading: Reading, names: Collection[str] = ()) -> Sheet:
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
    try:
        return _text(content, str(path), reading, names)
    except UnicodeError:
        raise InputError(
            f"{path} is not text in the encoding {reading.encoding}. Save it as UTF-8, or name its "
            f"encoding: {reading.advice('encoding', 'cp1252')} for Western Windows, "
            "cp932 for Japanese Windows (Shift JIS), or utf-16 for Excel's Unicode text."
        ) from None
    except csv.Error as error:
        raise InputError(f"{path} cannot be read: {error}. Is a quote left open?") from None


def _text(content: bytes, source: str, reading: Reading, names: Collection[str]) -> Sheet:
    encoding = "utf-8-sig" if codecs.lookup(reading.encoding).name == "utf-8" else reading.encoding

    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(content), encoding)

    def rows() -> Iterator[Row]:
        row: Row = []
        count = 0
        for row in split(chain(lines(), "\n"), delimiter):
            count += 1
            yield row
        if row:  # An open quote has swallowed the empty line that was added, and maybe much more.
            raise InputError(f"{source}: row {count} opens a quote that is never closed.")

    if "\0" in lines().read(1000):
        raise UnicodeError
    delimiter = reading.delimiter or find_delimiter(lines, reading.skip_rows)
    layout = find_layout(rows(), source, reading, names)
    columns = _in_bulk(lines(), delimiter, layout) or _row_by_row(rows(), layout, source, reading)
    return _of_rows(rows, columns, layout, source, reading)


def _in_bulk(file: TextIO, delimiter: str, layout: Layout) -> list[Array] | None:
    """The columns of a tidy file, several times as fast as `_row_by_row`; None for any other."""
    above, first = list(islice(file, layout.first_row - 1)), next(file, "")
    if delimiter == WIDE_GAP or any(line.count('"') % 2 for line in above):  # Rows are not lines.
        return None
    # NumPy knows only the point, so decimal commas trade places with points, and back in labels.
    swap = str.maketrans(",.", ".,") if layout.decimal == "," else {}
    blocks = iter(lambda: "".join(file.readlines(2**20)).translate(swap), "")
    rest = chain.from_iterable(map(io.StringIO, blocks)) if swap else file
    is_numeric = [
        all(i < len(row) and _is_plain_number(row[i].translate(swap)) for _, row in layout.sample)
        for i in range(max(layout.width, len(next(split([first], delimiter)))))
    ]
    if not any(is_numeric):  # Only a number that is missing gives an empty row away.
        return None
    try:
        table = np.loadtxt(
            chain([first.translate(swap)], rest),
            dtype=[(f"f{i}", float if numeric else object) for i, numeric in enumerate(is_numeric)],
            delimiter=None if delimiter == " " else delimiter.translate(swap),
            comments=None,
            quotechar='"',
            ndmin=1,
        )
    except ValueError:
        return None
    columns = []
    for i, numeric in enumerate(is_numeric):
        column = table[f"f{i}"]
        if not numeric:
            text = "".join(cells := column.tolist())
            if '"' in text or "\n" in text or (i >= layout.width and text.strip()):
                return None
            column = np.array([cell.translate(swap) for cell in cells] if swap else cells, TEXT)
        columns.append(column)
    return columns[: layout.width]


def _row_by_row(rows: Iterable[Row], layout: Layout, source: str, reading: Reading) -> list[Array]:
    width = layout.width

    def fitted(number: int, row: Row) -> Row:
        if len(row) < width or len(trimmed(row)) > width:
            raise InputError(
                f"{source}: row {number} has {len(trimmed(row))} cells, and the table has {width} "
                f"columns: {' | '.join(trimmed(row))[:80]}. Mend or delete the row. If its cells "
                f"are cut in the wrong places, {reading.advice('delimiter', ';')} or the like."
            )
        return row[:width]

    data = (r if len(r) == width else fitted(n, r) for n, r in filled(rows, layout.first_row))
    blocks = iter(lambda: list(islice(data, BLOCK_ROWS)), [])
    return list(np.concatenate([np.array(block, dtype=TEXT) for block in blocks]).T)


def _of_rows(
    rows: Callable[[], Iterable[Row]],
    columns: list[Array],
    layout: Layout,
    source: str,
    reading: Reading,
) -> Sheet:
    header = layout.header
    kept = [  # A margin has neither a name nor cells.
        i
        for i, column in enumerate(columns)
        if (header and header[i]) or column.dtype != TEXT or np.any(np.strings.strip(column) != "")
    ]
    if len(kept) == 1:  # Here an empty row cannot be told from a missing value.
        for expected, (number, _) in enumerate(filled(rows(), layout.first_row), layout.first_row):
            if number != expected:
                raise InputError(
                    f"{source}: row {expected} is empty, and in a table of one column that may be "
                    "a missing value. Fill it in or delete the row."
                )
    return Sheet(
        source=source,
        reading=attrs.evolve(reading, decimal=layout.decimal),
        header=header and [header[i] for i in kept],
        columns=[columns[i] for i in kept],
        # Rows are counted again only for an error, which spares every sound file the work.
        row_number=lambda row: next(islice(filled(rows(), layout.first_row), row, None))[0],
    )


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
    reading = attrs.evolve(reading, decimal=None)
    layout = find_layout(rows, source, reading, names)
    padded = (row + [""] * (layout.width - len(row)) for row in rows)
    columns = _row_by_row(padded, layout, source, reading)
    return _of_rows(lambda: rows, columns, layout, source, reading)


def _parquet(file: io.BytesIO) -> dict[str, Array]:
    try:
        from pyarrow import parquet, types
    except ImportError:
        raise InputError("Parquet needs pyarrow: pip install pyarrow.") from None
    table = parquet.ParquetFile(file).read(use_threads=False)
    return {
        name: column.to_numpy()
        if types.is_integer(column.type) or types.is_floating(column.type)
        else np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], TEXT)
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
        with _refusing_damage(source):
            cells = array if array.dtype.kind in "biuf" else array.astype(TEXT)
        matrix = cells.reshape(len(array), -1).T
        header += [name] if len(matrix) == 1 else [f"{name}_{i}" for i in range(len(matrix))]
        columns += list(matrix)
    return Sheet(
        source=source,
        reading=attrs.evolve(reading, decimal="."),
        header=None if "" in arrays else header,
        columns=columns,
        row_number=lambda row: row + 1,
    )


@contextlib.contextmanager
def _refusing_damage(source: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library fails on a damaged file in many ways of its own.
        raise InputError(f"{source} cannot be read as what its name says: {error}") from None
