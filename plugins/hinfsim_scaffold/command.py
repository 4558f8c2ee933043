"""Checks the name of a new plugin, and fills in the templates with it."""

import importlib.util
import re
import shutil
import string
from pathlib import Path

import click

from hinfsim import InputError, installed

TEMPLATES = Path(__file__).with_name("templates")
FILES = {
    "README.md": "README.md.in",
    "pyproject.toml": "pyproject.toml.in",
    "race.toml": "race.toml.in",
    "$package/__init__.py": "learner.py.in",
    "tests/test_learner.py": "test_learner.py.in",
    ".gitignore": "gitignore.in",
}
LONGEST_NAME = 40
TABLES = ("dataset", "model", "learner", "observer", "stop", "sweep")


@click.command("new-plugin")
@click.argument("name")
def new_plugin(name: str) -> None:
    """Write an installable package in ./NAME, with a learner of kind NAME."""
    words = _words(name)
    names = {
        "kind": name,
        "cls": "".join(map(str.capitalize, words)) + "Learner",
        "package": "_".join(["hinfsim", *words]),
        "distribution": "-".join(["hinfsim", *words]),
    }
    _require_free(name, names["package"])
    _write(Path(name), names)
    click.echo(
        f"The learner is in {name}/{names['package']}/__init__.py.\n\nNext:\n"
        f"  cd {name}\n  pip install -e . pytest\n  pytest\n  hinfsim run race.toml"
    )


def _words(name: str) -> list[str]:
    if len(name) > LONGEST_NAME or not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise InputError(
            f"{name[:80]!r} cannot name a plugin. Use up to {LONGEST_NAME} lower-case letters, "
            "digits and hyphens, starting with a letter, such as my-filter."
        )
    return re.split("[-_]", name)


def _require_free(kind: str, package: str) -> None:
    registry = installed()
    for cls in registry.components.values():
        if cls.kind == kind:
            owner = f"a {cls.role} of {registry.packages[cls]}"
            raise InputError(f"The kind {kind} is taken by {owner}. Choose another name.")
    if kind in TABLES:
        raise InputError(f"{kind} is the name of a scenario's table. Choose another name.")
    if importlib.util.find_spec(package):
        raise InputError(f"The package {package} is already installed. Choose another name.")


def _write(folder: Path, names: dict[str, str]) -> None:
    try:
        folder.mkdir()
    except FileExistsError:
        raise InputError(f"{folder} already exists. Move it, or choose another name.") from None
    try:
        for target, source in FILES.items():
            path = folder / string.Template(target).substitute(names)
            template = string.Template((TEMPLATES / source).read_text(encoding="utf-8"))
            path.parent.mkdir(exist_ok=True)
            path.write_text(template.substitute(names), encoding="utf-8")
    except BaseException:
        shutil.rmtree(folder)  # Half a package would block the next attempt.
        raise
