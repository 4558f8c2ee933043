"""A simulation framework for learning algorithms. These names are all that plugins import."""

from .api import check, load, resume, run
from .arrays import Arrays
from .assembly import start
from .components import (
    Checkpointer,
    Component,
    Dataset,
    Differentiable,
    Learner,
    Model,
    Observer,
    Probe,
    Span,
    Watcher,
)
from .data import Data
from .encoding import Array, Column, Encoding
from .errors import InputError, SettingError, suggest
from .evaluation import Evaluation
from .folder import replacing
from .hooks import Drawing, Painter, hookimpl
from .limits import format_size, require_memory
from .registry import installed
from .result import Result
from .scenario import Scenario
from .schema import Lags, Rows, Schema
from .settings import setting
from .signals import Interrupted
from .state import Run, Snapshot
from .stop import Stop
from .sweeps.result import SweepResult
from .text import json_safe, print_table, printable, spreadsheet_safe
from .version import __version__, require_format

__all__ = [
    "Array",
    "Arrays",
    "Checkpointer",
    "Column",
    "Component",
    "Data",
    "Dataset",
    "Differentiable",
    "Drawing",
    "Encoding",
    "Evaluation",
    "InputError",
    "Interrupted",
    "Lags",
    "Learner",
    "Model",
    "Observer",
    "Painter",
    "Probe",
    "Result",
    "Rows",
    "Run",
    "Scenario",
    "Schema",
    "SettingError",
    "Snapshot",
    "Span",
    "Stop",
    "SweepResult",
    "Watcher",
    "__version__",
    "check",
    "format_size",
    "hookimpl",
    "installed",
    "json_safe",
    "load",
    "print_table",
    "printable",
    "replacing",
    "require_format",
    "require_memory",
    "resume",
    "run",
    "setting",
    "spreadsheet_safe",
    "start",
    "suggest",
]
