"""Write docs/reference.md from the components' own declarations.

python docs/make_reference.py
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import hinfsim
from hinfsim import Scenario
from hinfsim.cli import catalogue
from hinfsim.sweeps.grid import Sweep

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Reference: kinds and settings

`python docs/make_reference.py` generates this page from the components. `hinfsim list KIND` prints
the same for one kind, a plugin's too. A default of `-` means that the setting is off, or that the
component chooses.
"""
# The other fields of a Scenario are tables, which have sections of their own.
TOP_LEVEL_KEYS = ("seed", "threads", "start_from", "plugins")


def page() -> str:
    registry = hinfsim.installed()
    roles = {
        role: [cls for cls in registry.of_role(role) if registry.packages[cls] == "hinfsim"]
        for role in catalogue.ROLES
    }
    contents = [
        f"- **{role.capitalize()}s:** " + ", ".join(f"[{c.kind}](#{c.kind})" for c in classes)
        for role, classes in roles.items()
    ]
    keys = [row for row in catalogue.settings_rows(Scenario) if row[0] in TOP_LEVEL_KEYS]
    parts = [INTRODUCTION.strip(), "\n".join(contents), "## Scenario", table(keys)]
    parts += [*section("stop", hinfsim.Stop), *section("sweep", Sweep)]
    for role, classes in roles.items():
        parts.append(f"## {role.capitalize()}s")
        for cls in classes:
            parts += section(cls.kind, cls)
    return "\n\n".join(parts) + "\n"


def section(title: str, cls: type) -> Iterator[str]:
    yield f"### {title}"
    yield catalogue.description(cls)
    if rows := catalogue.settings_rows(cls):
        yield table(rows)


def table(rows: Iterable[Sequence[str]]) -> str:
    lines = [[word.capitalize() for word in catalogue.SETTINGS_HEADER], ["---"] * 4]
    for name, default, *words in rows:
        shown = default if default in ("-", "required") else f"`{default}`"
        lines.append([f"`{name}`", shown, *(re.sub(r"([|*<])", r"\\\1", text) for text in words)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
