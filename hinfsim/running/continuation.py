"""What may change when a run or a sweep is resumed."""

from ..assembly.scenario import Scenario
from ..engine.components import Checkpointer
from ..storage import document
from ..storage.document import Key
from ..support.errors import InputError, SettingError
from ..support.settings import Table, spell, to_table

_ENDED = ("converged", "finished", "diverged")


def has_ended(summary: Table, scenario: Scenario) -> bool:
    """Whether the run ended under this scenario's [stop]."""
    return summary["status"] in _ENDED and summary.get("stop") == to_table(scenario.stop)


def movable(table: Table) -> dict[Key, object]:
    """The values that may differ on resume, because no step already taken depended on them."""
    flat = document.flatten(table)
    return {key: value for key, value in flat.items() if _is_movable(key) or _is_off(key, value)}


def require_same(before: Table, table: Table) -> None:
    """Refuse, by name, a setting that differs from the one that the run had."""
    after = document.detach(table)[0]
    off = [key for key, value in document.flatten(after).items() if _is_off(key, value)]
    for key, old, new in document.differences(before, after):
        is_moved = _is_movable(key) and (key[0] != "start_from" or None not in (old, new))
        if not (is_moved or key[:2] in off):
            raise SettingError(
                ".".join(key),
                f"{'is gone' if new is None else f'= {spell(new)}'}, but this run has "
                f"{'no such setting' if old is None else spell(old)}. A resume can only change "
                "[stop], paths and checkpointing, or switch an observer off. "
                "To go on with other settings, use start_from.",
            )


def require_reachable(summary: Table, scenario: Scenario, step: int) -> None:
    """Refuse a [stop] that a run, whose checkpoint is at `step`, cannot be taken to."""
    is_saved = any(isinstance(observer, Checkpointer) for observer in scenario.observers)
    if summary["status"] in _ENDED and not is_saved:
        raise InputError("This run has no checkpoint, so it cannot be extended.")
    if scenario.stop.last_step(summary.get("steps_per_epoch", step)) < step:
        raise SettingError(
            "stop",
            f"ends before step {step}, where the run is after {summary['epochs']:.10g} epochs. "
            "A limit is a total, counted from the start.",
        )


def _is_movable(key: Key) -> bool:
    if key[0] == "stop":
        return key[-1] != "validation_fraction"
    return document.is_path_key(key[-1]) or key[:2] == ("observers", "checkpoint")


def _is_off(key: Key, value: object) -> bool:
    return len(key) == 2 and key[0] == "observers" and value is False
