"""A sweep: one scenario, varied over a grid, named cases and seeds."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from ..assembly.scenario import ROLES
from ..storage import document
from ..support.errors import SettingError
from ..support.settings import Table, from_table, setting, spell, within

MAX_POINTS = 10_000
MAX_TRIALS = 100_000


@attrs.frozen
class Point:
    """One combination of a case and the grid's values."""

    folder: str
    case: str
    values: Table
    table: Table

    @property
    def label(self) -> str:
        values = [f"{key} = {spell(value)}" for key, value in self.values.items()]
        return ", ".join(filter(None, [self.case, *values])) or "all"


@attrs.frozen(kw_only=True)
class Sweep:
    """The [sweep] table."""

    trials: int = setting(1, at_least=1, at_most=MAX_TRIALS, help="Seeds: seed, seed + 1, and on.")
    grid: dict[str, Any] = setting({}, help="A list of values for each dotted key; all combine.")
    cases: dict[str, dict[str, Any]] = setting({}, help="Named variants, crossed with the grid.")

    def __attrs_post_init__(self) -> None:
        grid = {".".join(key): values for key, values in document.flatten(self.grid).items()}
        for key, values in grid.items():
            if not isinstance(values, list | tuple | np.ndarray) or not len(values):
                raise SettingError(f'grid."{key}"', f"= {spell(values)} must be a list of values.")
            grid[key] = values.tolist() if isinstance(values, np.ndarray) else list(values)
        # TOML stores a list of tables after other keys. Points must keep their order even so.
        order = sorted(grid, key=lambda k: k if isinstance(grid[k][0], Mapping) else "")
        object.__setattr__(self, "grid", {key: grid[key] for key in order})
        points = max(1, len(self.cases)) * math.prod(map(len, grid.values()))
        if points > MAX_POINTS or points * self.trials > MAX_TRIALS:
            raise SettingError(
                "grid",
                f"gives {points:,} points and {points * self.trials:,} trials; "
                f"the limits are {MAX_POINTS:,} and {MAX_TRIALS:,}.",
            )

    @classmethod
    def of(cls, table: Table) -> Sweep:
        if not isinstance(table["sweep"], Mapping):
            raise SettingError("sweep", f"= {spell(table['sweep'])} must be a table.")
        with within("sweep"):
            for key in set(ROLES).intersection(table["sweep"]):
                raise SettingError(key, "belongs under [sweep.grid], with a list of values.")
            return from_table(cls, table["sweep"], "[sweep]")

    def points(self, table: Table) -> Iterator[Point]:
        """The scenario of each point: the base, changed by the case, and then by the grid."""
        base = {"threads": 1, **document.assigned(table, ("sweep",), None)}
        variants = list(itertools.product(self.cases or [""], *self.grid.values()))
        for number, (case, *choice) in enumerate(variants, start=1):
            values = dict(zip(self.grid, choice, strict=True))
            point = _changed(_changed(base, self.cases.get(case, {})), values)
            if "sweep" in point:
                raise SettingError("sweep", "cannot change [sweep] itself.")
            # The number keeps names apart, and the pattern keeps them inside the sweep's folder.
            words = [
                case,
                *(f"{key.rpartition('.')[2]}-{_word(key, v)}" for key, v in values.items()),
            ]
            slug = re.sub(r"[^A-Za-z0-9.]+", "-", "-".join(words))[:60].strip("-.")
            folder = f"{number:0{len(str(len(variants)))}}-{slug or 'trials'}"
            yield Point(folder, case, values, point)


def _changed(table: Any, changes: Mapping[str, Any]) -> Table:
    """Tables merge key by key, but one with a kind replaces the whole of the base's."""
    # Whole tables come first, so that "learner.gamma" applies to each "learner" of a grid.
    for dotted in sorted(changes, key=lambda dotted: dotted.count(".")):
        key, value = tuple(dotted.split(".")), changes[dotted]
        if isinstance(value, Mapping) and "kind" not in value:
            current = table
            for name in key:
                current = current.get(name) if isinstance(current, dict) else None
            value = _changed(current if isinstance(current, dict) else {}, value)
        table = document.assigned(table, key, value)
    return table


def _word(key: str, value: Any) -> str:
    """A value in a folder's name. A path is left out, because it may move."""
    if isinstance(value, Mapping):
        return str(value.get("kind", ""))
    return "" if document.is_path_key(key) else spell(value)
