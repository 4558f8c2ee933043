"""The core's commands, and how any command reports an error."""

import json
import logging
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from .. import api
from ..assembly.registry import installed
from ..engine.stop import Stop
from ..running.result import Result
from ..running.signals import Interrupted
from ..storage import document, folder
from ..support.errors import InputError, suggest
from ..support.text import print_table, printable
from ..sweeps.grid import Sweep
from ..sweeps.result import SweepResult
from ..version import __version__
from . import catalogue


class _Commands(click.Group):
    """The core's commands and the plugins', with one way of reporting errors."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list({**self.commands, **installed().commands})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands.get(cmd_name) or installed().commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("hinfsim"), _Notices()
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            return super().invoke(ctx)
        except InputError as error:
            _exit(2, error)
        except BrokenPipeError:
            raise
        except OSError as error:
            _exit(1, f"{error.filename}: {error.strerror}." if error.filename else error)
        except MemoryError as error:
            _exit(1, f"Out of memory. {error}")
        except KeyboardInterrupt:
            _exit(130, "Interrupted.")
        finally:
            logger.removeHandler(handler)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr, flush=True)


def _exit(status: int, message: object) -> NoReturn:
    click.echo(printable(message), err=True)
    sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hinfsim")
def main() -> None:
    """Simulate learning algorithms. Begin with: hinfsim run letters"""


_set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda _context, _parameter, texts: dict(map(document.parse_override, texts)),
    help="Change a setting, such as stop.epochs=100. Repeat it for more.",
)


def _running_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--scheduler", metavar="ADDRESS", help="Run a sweep on this dask scheduler."),
        click.option("--workers", type=click.IntRange(1, 4096), help="Processes for a sweep."),
        click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
        _set_option,
    ):
        command = option(command)
    return command


@main.command()
@click.argument("scenario")
@click.option("--out", type=Path, metavar="DIR", help="The run folder; a new one under runs/.")
@_running_options
def run(scenario: str, out: Path | None, as_json: bool, **options: Any) -> None:
    """Run a scenario file, or a bundled scenario by name."""
    out = out or folder.fresh_path(Path(scenario).stem)
    _conclude(lambda: api.run(scenario, out, progress=True, **options), as_json)


@main.command()
@click.argument("path", metavar="DIR", type=Path)
@_running_options
def resume(path: Path, as_json: bool, **options: Any) -> None:
    """Continue a run or a sweep, or extend one with --set."""
    _conclude(lambda: api.resume(path, progress=True, **options), as_json)


@main.command()
@click.argument("scenario")
@_set_option
def check(scenario: str, overrides: dict[str, Any]) -> None:
    """Validate a scenario, and print it with all defaults."""
    table = api.check(scenario, overrides=overrides)
    stored = {**document.detach(table)[0], **{k: table[k] for k in ["plugins"] if k in table}}
    click.echo(printable(document.dumps(stored)), nl=False)


@main.command("list")
@click.argument("kind", required=False)
@click.option("--plugin", "files", multiple=True, type=Path, help="Also run this Python file.")
def list_components(kind: str | None, files: tuple[Path, ...]) -> None:
    """List components and scenarios, or one KIND's settings."""
    registry = installed().extended(files=files)
    classes = [cls for role in catalogue.ROLES for cls in registry.of_role(role)]
    if kind is None or kind in catalogue.ROLES:
        rows = [(c.role, c.kind, catalogue.headline(c)) for c in classes if kind in (None, c.role)]
        print_table(("role", "kind", "what it is"), rows)
        click.echo(f"\nScenarios: {', '.join(document.bundled())}")
        for problem in registry.problems:
            click.echo(printable(f"Broken plugin {problem}"))
        return
    named = [(cls.kind, cls) for cls in classes] + [("stop", Stop), ("sweep", Sweep)]
    matches = [cls for name, cls in named if name == kind]
    if not matches:
        broken = "".join(f"\nBroken plugin {problem}" for problem in registry.problems)
        raise InputError(f"No component has the kind {kind}. {suggest(kind, dict(named))}{broken}")
    for cls in matches:
        origin = f" ({cls.role}, from {registry.packages[cls]})" if cls in classes else ""
        click.echo(printable(f"{kind}{origin}\n\n{catalogue.description(cls)}\n"))
        print_table(catalogue.SETTINGS_HEADER, catalogue.settings_rows(cls))


def _conclude(work: Callable[[], Result | SweepResult], as_json: bool) -> NoReturn:
    """Do the work, say what happened and what to run next, and exit with the fitting status."""
    try:
        result = work()
        status = 0 if result.status in ("converged", "finished") else 1
    except Interrupted as interruption:
        result, status = interruption.result, 128 + interruption.signal_number
    if as_json:
        click.echo(json.dumps({**result.summary, "folder": str(result.folder)}, indent=2))
        sys.exit(status)
    if isinstance(result, SweepResult):
        print_table(*result.table())
        click.echo(f"\nSweep {result.status} after {result.summary['seconds']:,.1f} s.")
        for failure in result.summary["failures"]:
            click.echo(printable("{folder} {status}: {reason}".format(**failure)))
    else:
        facts = result.facts()
        for label, text in facts.items():
            click.echo(printable(f"{label:<{max(map(len, facts))}}  {text}"))
        if result.status == "diverged" and result.checkpoint:
            click.echo(f"\nThe last good checkpoint, of step {result.checkpoint.step:,}, is kept.")
    commands = ["resume"] if result.status == "interrupted" else ["inspect", "plot"]
    click.echo("\nNext:")
    for command in commands:
        click.echo(printable(f"  hinfsim {command} {shlex.quote(str(result.folder))}"))
    sys.exit(status)
