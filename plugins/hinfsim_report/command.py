"""The options of `hinfsim plot`."""

import re
from pathlib import Path

import click

from hinfsim import InputError, printable


@click.command()
@click.argument("paths", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, metavar="DIR", help="Where to write; needed for several folders.")
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
    help="Write this as well as PNG. Repeat it for more.",
)
@click.option(
    "--layer", "layers", multiple=True, metavar="N", help="Layers from 1, such as 3 or 1,10-20."
)
@click.option("--neuron", type=click.IntRange(0), metavar="N", help="One neuron a layer, from 0.")
@click.option("--steps", metavar="FIRST:LAST", help="A range of steps. Either end may be left out.")
@click.option("--log-time", is_flag=True, help="Give curves a logarithmic time axis.")
@click.option("--trust", is_flag=True, help="Run the folder's own Python files if need be.")
def plot(
    paths: tuple[Path, ...],
    out: Path | None,
    formats: tuple[str, ...],
    layers: tuple[str, ...],
    neuron: int | None,
    steps: str | None,
    log_time: bool,
    trust: bool,
) -> None:
    """Draw runs and sweeps: figures/ and report.html."""
    from .report import write_report
    from .view import View

    if out is None and len(paths) > 1:
        raise InputError("To compare several folders, say where the report goes with --out DIR.")
    view = View(_layers(layers), neuron, _steps(steps), log_time)
    for written in write_report(paths, out or paths[0], view, formats, trust=trust):
        click.echo(printable(written))


def _layers(texts: tuple[str, ...]) -> tuple[range, ...]:
    ranges = []
    for item in ",".join(texts).split(",") if texts else ():
        match = re.fullmatch(r"(?:layer_)?(\d{1,9})(?:[-:](\d{1,9}))?", item.strip())
        if not match:
            raise InputError(f"--layer takes numbers and ranges, such as 1,10-20, not {item!r}.")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(ranges)


def _steps(text: str | None) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{0,18})[-:](\d{0,18})", re.sub(r"[\s,_]", "", text))
    if not match:
        raise InputError(f"--steps takes FIRST:LAST, such as 100:5000 or 100:, not {text!r}.")
    return range(int(match[1] or 0), int(match[2] or 10**18) + 1)
