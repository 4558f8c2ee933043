"""The one reader of tables: a file becomes a `Sheet`, and its columns become values.

formats    picks the format by suffix, and reads workbooks, Parquet and NumPy files
text       splits a text file into rows
layout     judges the top rows: delimiter, title, header, units and decimal mark
rows       turns the rows of text or of a workbook into columns
sheet      holds the columns, and finds one by name or position
cells      gives a column its meaning, numbers or labels, and reports a bad cell
spelling   knows how numbers, gaps and names are written
settings   is what the user says about a file that is ambiguous
"""

from .cells import Cells, read_values
from .formats import read_sheet
from .settings import Reading
from .sheet import Sheet

__all__ = ["Cells", "Reading", "Sheet", "read_sheet", "read_values"]
