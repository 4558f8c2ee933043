"""`hinfsim predict`: a trained model on a new table."""

import json
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import attrs
import click
import numpy as np

import hinfsim
from hinfsim import Array, Encoding, InputError, Lags, Result, printable, spreadsheet_safe

from .reader import Cells, Reading, Sheet, read_sheet, read_values

BLOCK_CELLS = 100_000
# The others could pass over a row of data, or miss the sheet, in a file that is laid out otherwise.
INHERITED = ("delimiter", "decimal", "encoding", "units_row")


class _Options(Reading):
    def advice(self, key: str, value: object) -> str:
        option = key.replace("_", "-")
        if isinstance(value, bool):
            return f"pass --{'' if value else 'no-'}{option}"
        return (
            f"pass --{option} {shlex.quote(value if isinstance(value, str) else json.dumps(value))}"
        )


def _help(key: str) -> str:
    return attrs.fields_dict(Reading)[key].metadata["help"]


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.argument("table", type=Path)
@click.option("--out", type=Path, metavar="FILE", help="Write here, not to standard output.")
@click.option(
    "--mode",
    metavar="NAME",
    help="Another output: a classifier's probabilities; an RBM's reconstruction or log_likelihood.",
)
@click.option("--simulate", is_flag=True, help="Run a series on its own outputs, not the table's.")
@click.option(
    "--ahead",
    type=click.IntRange(1, 10_000_000),
    metavar="ROWS",
    help="Continue a series that has no inputs past the table's end.",
)
@click.option("--trust", is_flag=True, help="Run the Python files in DIR, if the model needs them.")
@click.option("--delimiter", metavar="CHARACTER", help=_help("delimiter"))
@click.option("--decimal", type=click.Choice([".", ","]), help=_help("decimal"))
@click.option("--encoding", metavar="NAME", help=_help("encoding"))
@click.option("--header/--no-header", default=None, help=_help("header"))
@click.option("--units-row/--no-units-row", default=None, help=_help("units_row"))
@click.option("--skip-rows", type=int, metavar="COUNT", help=_help("skip_rows"))
@click.option("--sheet", metavar="NAME", help=_help("sheet"))
def predict(
    folder: Path,
    table: Path,
    out: Path | None,
    mode: str | None,
    simulate: bool,
    ahead: int | None,
    trust: bool,
    **options: Any,
) -> None:
    """Apply a run's model to a table, and write a row of CSV for each row."""
    result = hinfsim.load(folder, trust=trust)
    if not isinstance(result, Result):
        raise InputError(f"{folder} is a sweep. Name the folder of one of its trials.")
    if out:
        _require_harmless(out, table, result)
    if simulate or ahead:
        if not result.schema.lags:
            raise InputError(f"--simulate and --ahead are for a series, and {folder} is not one.")
        if mode not in (None, "simulation"):
            raise InputError(f"--mode {mode} cannot go with a simulation.")
        mode = "simulation"
    dataset = result.settings["dataset"]
    settings = {key: dataset[key] for key in INHERITED if key in dataset}
    settings |= {key: value for key, value in options.items() if value is not None}
    columns = _predictions(result, table, _Options(**settings), mode, ahead)
    if out:
        with hinfsim.replacing(out.resolve()) as file:
            file.writelines(text.encode() for text in _csv(columns))
    elif sys.stdout.isatty():
        sys.stdout.writelines(map(printable, _csv(columns)))
    else:
        sys.stdout.buffer.writelines(text.encode() for text in _csv(columns))


def _predictions(
    result: Result, table: Path, reading: Reading, mode: str | None, ahead: int | None
) -> dict[str, Array]:
    schema, lags = result.schema, result.schema.lags
    needed = schema.inputs.names + (schema.targets.names if lags and lags.targets else [])
    sheet = read_sheet(table, reading, needed).named_like(schema, needed)
    if not lags:
        return result.predict_columns(_columns(sheet, schema.inputs, len(sheet)), mode=mode)
    if len(sheet) < lags.order + (not ahead):
        raise InputError(
            f"{table} has {len(sheet)} rows, and the first {lags.order} only serve as history."
        )
    if ahead:
        return _continuation(result, lags, sheet, ahead)
    # No prediction depends on the last row's targets, so those may still be unknown.
    known = lags.order if mode == "simulation" else len(sheet) - 1
    if lags.targets:
        targets = _columns(sheet.rows(0, known), schema.targets, len(sheet))
    else:
        targets = np.zeros((len(sheet), schema.output_size))
    columns = result.predict_columns(_columns(sheet, schema.inputs, len(sheet)), targets, mode=mode)
    return {name: np.r_[np.full(lags.order, np.nan), cells] for name, cells in columns.items()}


def _continuation(result: Result, lags: Lags, sheet: Sheet, ahead: int) -> dict[str, Array]:
    if names := result.schema.inputs.names:
        raise InputError(
            f"--ahead cannot know the future of {', '.join(names)}. "
            "Put it in a table, after the last known rows, and use --simulate."
        )
    history = sheet.rows(len(sheet) - lags.order, len(sheet))
    targets = _columns(history, result.schema.targets, lags.order + ahead)
    return result.predict_columns(None, targets, mode="simulation")


def _columns(sheet: Sheet, encoding: Encoding, rows: int) -> Array | dict[str, Array]:
    """The run's columns, in its own names and labels, filled up with zeros to that many rows."""
    sheet = sheet.spelt(compress(encoding.names, encoding.is_label))
    cells = [Cells(sheet, name) for name in encoding.names]
    values = read_values(cells, encoding.columns, len(sheet))
    if rows > len(sheet):
        values = np.pad(values, [(0, rows - len(sheet)), (0, 0)])
    return encoding.label(values) if encoding.has_labels else values


def _require_harmless(out: Path, table: Path, result: Result) -> None:
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npy", ".npz"):
        raise InputError(f"--out {out} would hold CSV. Call it {out.with_suffix('.csv').name}.")
    if not out.resolve().parent.is_dir():
        raise InputError(f"--out {out} is in a folder that does not exist.")
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"--out {out} is not a regular file.")
    dataset = result.settings["dataset"]
    sources = [table, *(Path(dataset[key]) for key in ("path", "test_path") if key in dataset)]
    if any(source.exists() and out.samefile(source) for source in sources):
        raise InputError(f"--out {out} would overwrite your data. Choose another name.")
    in_run = result.folder and out.resolve().is_relative_to(result.folder.resolve())
    if in_run and out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} would overwrite a file of the run. Choose another name.")


def _csv(columns: Mapping[str, Array]) -> Iterator[str]:
    """The text in pieces. A float has the fewest digits that read back to it."""
    yield ",".join(map(_quoted, columns)) + "\n"
    block = max(1, BLOCK_CELLS // len(columns))
    for start in range(0, len(next(iter(columns.values()))), block):
        texts = [_texts(cells[start : start + block]) for cells in columns.values()]
        yield "\n".join(map(",".join, zip(*texts, strict=True))) + "\n"


def _texts(cells: Array) -> Iterator[str]:
    if cells.dtype.kind in "biuf":
        return map(str, cells if cells.dtype == np.float32 else cells.tolist())
    labels = cells.tolist()
    return map({label: _quoted(label) for label in set(labels)}.__getitem__, labels)


def _quoted(label: object) -> str:
    text = str(spreadsheet_safe(label))
    # Semicolons and tabs end a cell in some spreadsheets, and a formula could follow them.
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",;\t\r\n]', text) else text
