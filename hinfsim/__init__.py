"""A simulation framework for learning algorithms. These names are all that plugins import."""

from .api import check, load, resume, run
from .assembly.arrays import Arrays
from .assembly.hooks import Drawing, Painter, hookimpl
from .assembly.registry import installed
from .assembly.scenario import Scenario
from .assembly.start import start
from .data.encoding import Array, Column, Encoding
from .data.schema import Lags, Rows, Schema
from .data.split import Data
from .engine.components import (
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
from .engine.evaluation import Evaluation
from .engine.run import Run
from .engine.state import Snapshot
from .engine.stop import Stop
from .running.result import Result
from .running.signals import Interrupted
from .storage.files import replacing
from .support.errors import InputError, SettingError, suggest
from .support.limits import format_size, require_memory
from .support.settings import setting
from .support.text import json_safe, print_table, printable, spreadsheet_safe
from .sweeps.result import SweepResult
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
