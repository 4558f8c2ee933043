import html.parser
from pathlib import Path

import attrs
import numpy as np
from matplotlib.collections import LineCollection

import hinfsim
from hinfsim import Learner, Probe
from tests.support import cli, toy
from tests.toys import Line, Plane


def plot(*arguments):
    result = cli("plot", *arguments)
    assert result.exit_code == 0, result.output
    return result


def refusal(*arguments):
    result = cli("plot", *arguments)
    assert result.exit_code == 2, result.output
    return result.stderr


def run_toy(out="run", **overrides):
    return hinfsim.run(toy(overrides), out, workers=1)


def run_letters(every, out="run", **overrides):
    overrides = {"model.depth": 5, "stop.epochs": 4, "observers.trace.every": every, **overrides}
    return hinfsim.run("letters", out, overrides=overrides)


def run_probes(out="run", **reads):
    """A run of 60 steps whose probes are these functions of the step."""

    @attrs.frozen(kw_only=True)
    class Idle(Learner):
        def update(self, run):
            pass

        def probes(self, run):
            return [Probe(name, lambda f=f: f(run.step)) for name, f in reads.items()]

    scenario = toy({"plugins": None, "learner.kind": "idle", "stop.epochs": 3})
    scenario["observers"] = {"trace": {"every": dict.fromkeys(reads, 10)}}
    return hinfsim.run(scenario, out, components=[Idle, Line, Plane])


def lines(ax):
    """The (x, y) of each curve in a panel, as columns."""
    found = [c for c in ax.collections if isinstance(c, LineCollection)]
    return [path.vertices for collection in found for path in collection.get_paths()]


def heights(ax):
    return np.array([line[:, 1] for line in lines(ax)])


def titles(drawing):
    return [ax.get_title() for ax in drawing.figure.axes if ax.get_title()]


class Page(html.parser.HTMLParser):
    """A report's tags, links and text, as a browser would take them."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(folder, "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data
