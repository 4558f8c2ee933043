"""Users' text stays text, in a terminal, a page, a spreadsheet and JSON."""

import html
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def printable(text: object) -> str:
    """Text in which control characters, other than a new line, are spelt out."""
    return "".join(
        c if c.isprintable() or c in "\n\u3000" else c.encode("unicode_escape").decode()
        for c in str(text)
    )


def spreadsheet_safe(cell: Any) -> Any:
    """A CSV cell that no spreadsheet takes for a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def json_safe(value: Any) -> Any:
    """Tables and lists with null for NaN, and the text "inf" for infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: json_safe(item) for key, item in value.items()}
    if isinstance(value, list):
        return [json_safe(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def figure(value: float | None) -> str:
    """A measured number, to the precision that is worth reading."""
    return "-" if value is None else f"{value:.5g}"


def html_table(header: list[str], rows: list[Any]) -> str:
    def line(tag: str, cells: Any) -> str:
        return "".join(f"<{tag} style='text-align:left'>{html.escape(c)}</{tag}>" for c in cells)

    lines = [line("th", header), *(line("td", row) for row in rows)]
    return f"<table>{''.join(f'<tr>{cells}</tr>' for cells in lines)}</table>"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, under a header if it is not empty."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(Text(printable(name)), overflow="fold") for name in header]
    table = Table(*columns, box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell), overflow="fold") for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
