"""How numbers, missing values and names are written."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from hinfsim import Array

MISSING = {"", "nan", "na", "n/a", "<na>", "null", "?", "-"}

is_number = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?").fullmatch


def as_floats(cells: Sequence[str], decimal: str | None) -> Array | None:
    """The nearest floats, if each cell is a plainly written number, NaN or infinity."""
    text = "".join(cells)
    # Python reads 1_000 as a number; and beside decimal commas, a point marks thousands.
    if "_" in text or (decimal == "," and "." in text):
        return None
    try:
        return np.array([c.replace(",", ".") for c in cells] if decimal == "," else cells, float)
    except ValueError:
        return None


def folded(text: str) -> str:
    """Text without its letter case, its padding, or the way in which its accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
