"""A rate or an exponent that changes with the step."""

import attrs

from hinfsim import setting


@attrs.frozen(kw_only=True)
class Schedule:
    """Moves geometrically from `start` to `end`, and stays there.

    It has its own length, so that extending a run does not change the steps already taken.
    """

    start: float = setting(above=0, help="The value at the first step.")
    end: float = setting(above=0, help="The value at the last of its steps, and after.")
    steps: int = setting(at_least=1, help="Its length.")

    def at(self, step: int) -> float:
        """The value for the update that follows `step` earlier ones."""
        progress = min(step / max(self.steps - 1, 1), 1)
        return self.start * (self.end / self.start) ** progress


def value_at(value: float | Schedule, step: int) -> float:
    return value.at(step) if isinstance(value, Schedule) else value


def extremes(value: float | Schedule) -> tuple[float, float]:
    """The least and the greatest value ever taken."""
    ends = (value.start, value.end) if isinstance(value, Schedule) else (value,)
    return min(ends), max(ends)
