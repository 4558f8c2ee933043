"""The settings that say how a file is written, for when it does not show that itself."""

import json
from typing import Literal

import attrs

from hinfsim import SettingError, setting


@attrs.frozen(kw_only=True, slots=False)
class Reading:
    """How to read a table's file."""

    delimiter: str | None = setting(None, help='The character between cells; " " is any blanks.')
    decimal: Literal[".", ","] | None = setting(None, help="The decimal mark.")
    encoding: str = setting("utf-8", help="Of a text file: cp1252, cp932 or utf-16, say.")
    header: bool | None = setting(None, help="Whether the first row holds the columns' names.")
    units_row: bool = setting(False, help="Pass over a row of units under the header.")
    skip_rows: int = setting(0, at_least=0, help="Rows to pass over at the top of the file.")
    sheet: str | None = setting(None, help="The sheet of a workbook; by default, the first.")

    def __attrs_post_init__(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise SettingError("delimiter", 'must be one character, such as ";" or "\\t".')
        try:
            "a".encode(self.encoding)
        except LookupError, ValueError:
            problem = f'= "{self.encoding}" is not a text encoding, such as cp1252 or utf-16.'
            raise SettingError("encoding", problem) from None

    def advice(self, key: str, value: object) -> str:
        """How the user changes one of these settings, as the end of a sentence."""
        return f"set {key} = {json.dumps(value)}"
