"""The part of a trace that the user asked to see."""

from bisect import bisect_left
from collections.abc import Sequence

import attrs

from hinfsim import InputError, Result, SweepResult
from hinfsim_hdf5 import Series, Timeline, Track


@attrs.frozen
class Clock:
    """The time axis of a figure."""

    label: str = "step"
    steps_per_unit: int = 1


@attrs.frozen
class View:
    """A choice of layers, neuron and steps. It passes over probes that have no such thing."""

    layers: tuple[range, ...] = ()
    neuron: int | None = None
    steps: range | None = None
    log_time: bool = False

    def rows(self, steps: Timeline) -> range:
        """The rows whose steps are chosen."""
        if self.steps is None:
            return range(len(steps))
        return range(bisect_left(steps, self.steps.start), bisect_left(steps, self.steps.stop))

    def parts(self, track: Track) -> dict[str, Series]:
        """The chosen layers that have the chosen neuron."""
        return {
            name: series
            for name, series in track.items()
            if self._has_layer(name) and self._has_neuron(series) and all(series.shape)
        }

    def neuron_axis(self, series: Series) -> int | None:
        """The axis from which one neuron is to be taken, if any."""
        found = (i for i, axis in enumerate(series.axes) if stem(axis) in ("neuron", "hidden"))
        return None if self.neuron is None else next(found, None)

    def clock(self, steps_per_epoch: int | None, last_step: float) -> Clock:
        """Epochs, unless they are few or the user thinks in steps."""
        if self.steps is None and steps_per_epoch and last_step >= 3 * steps_per_epoch:
            return Clock("epoch", steps_per_epoch)
        return Clock()

    def require_match(self, results: Sequence[Result | SweepResult]) -> None:
        """Refuse a choice of which none of these has anything."""
        runs = [result for result in results if isinstance(result, Result)]
        tracks = [track for run in runs for track in run.records.get("trace", {}).values()]
        trials = [t for sweep in results if isinstance(sweep, SweepResult) for t in sweep.trials]
        steps = [track.timeline for track in tracks]
        last = max([0, *(s[-1] for s in steps if len(s)), *(t["steps"] or 0 for t in trials)])
        if self.steps is not None and not (
            any(map(self.rows, steps)) or (trials and self.steps and self.steps.start <= last)
        ):
            raise InputError(f"No traced row lies within --steps. The last is of step {last:,}.")
        numbers = {n for track in tracks for name in track if (n := layer_number(name))}
        for chosen in self.layers:
            if not any(n in chosen for n in numbers):
                listed = ", ".join(map(str, sorted(numbers)))
                span = "-".join(map(str, dict.fromkeys([chosen.start, chosen.stop - 1])))
                hint = f"The traced layers are {listed}." if numbers else _TRACE_MORE
                raise InputError(f"--layer {span} is not in the trace. {hint}")
        sizes = [
            series.shape[axis]
            for track in tracks
            for name, series in track.items()
            if self._has_layer(name) and (axis := self.neuron_axis(series))
        ]
        if self.neuron is not None and self.neuron >= max(sizes, default=0):
            hint = f"Neurons count from 0 to {max(sizes) - 1}." if sizes else _TRACE_MORE
            raise InputError(f"--neuron {self.neuron} is not in the trace. {hint}")

    def _has_layer(self, name: str) -> bool:
        number = layer_number(name)
        return not (self.layers and number) or any(number in chosen for chosen in self.layers)

    def _has_neuron(self, series: Series) -> bool:
        axis = self.neuron_axis(series)
        return axis is None or (self.neuron or 0) < series.shape[axis]


_TRACE_MORE = (
    "It applies to a single run or trial that traced a probe such as the weights: "
    "--set observers.trace.every.weights=100"
)


def layer_number(part: str) -> int | None:
    prefix, _, number = part.partition("_")
    return int(number) if prefix == "layer" and number.isdecimal() else None


def stem(axis: str) -> str:
    """An axis's name without its layer's number."""
    return "index" if axis.startswith("axis_") else axis.rstrip("_0123456789")
