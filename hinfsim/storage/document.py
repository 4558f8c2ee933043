"""A scenario as nested tables: reading, overriding, comparing and storing TOML."""

import contextlib
import io
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..support.errors import InputError, SettingError, suggest
from ..support.settings import Table, spell
from ..version import SCENARIO_FORMAT, require_format

MAX_FILE_SIZE = 1_000_000
MAX_NESTING = 16

_SLIPS = {
    r'"[^"]*\\': "Write a Windows path in 'single quotes'.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*-?\d+,\d+\s*$": "Write a decimal point, not a comma.",
    r"=\s*\[?\s*[^\W\d]": 'Text needs "quotes".',
    r"^[^=\[]*$": "Lines must be key = value. Data goes in a file that dataset.path names.",
}

type Key = tuple[str, ...]


def bundled() -> dict[str, Path]:
    """The scenarios that ship with hinfsim, by name."""
    root = Path(__file__).parents[2]
    packaged = root / "hinfsim_scenarios"
    folder = packaged if packaged.is_dir() else root / "scenarios"  # The second, in a checkout.
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find(name: str | Path) -> Path:
    """The file of that name, or else the bundled scenario."""
    with contextlib.suppress(OSError):
        if Path(name).exists() and not Path(name).is_dir():
            return Path(name)
    if str(name) in bundled():
        return bundled()[str(name)]
    hint = suggest(str(name), bundled())
    with contextlib.suppress(OSError):
        if Path(f"{name}.toml").is_file():
            hint = f"Did you mean {name}.toml?"
        elif Path(name, "summary.json").is_file():
            hint = f"To continue that run: hinfsim resume {name}"
    raise InputError(f"{name} is neither a scenario file nor a bundled scenario. {hint}")


def read(path: Path) -> Table:
    """A TOML file, with its paths made absolute and its stored arrays loaded."""
    return anchor(read_as_written(path), path.absolute().parent)


def read_as_written(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_SIZE + 1)
        if len(content) > MAX_FILE_SIZE:
            raise InputError(f"A scenario may have at most {MAX_FILE_SIZE:,} bytes.")
        table = parse(io.StringIO(content.decode("utf-8-sig"), newline=None).read())
        require_known_format(table)
        return table
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not UTF-8 text. Save the file as UTF-8.") from None


def require_known_format(table: Table) -> None:
    require_format(table.get("format", SCENARIO_FORMAT), SCENARIO_FORMAT, "The scenario")


def parse(text: str) -> Table:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        found = re.search(r"at line (\d+)", str(error))
        lines = text.rstrip().split("\n")
        number = min(int(found[1]), len(lines)) if found else len(lines)
        line = lines[number - 1].strip()[:80]
        hint = next((hint for slip, hint in _SLIPS.items() if re.search(slip, line)), "")
        raise InputError(
            f"This is not valid TOML: {error}.\nLine {number}: {line}\n{hint}".strip()
        ) from None


def is_path_key(key: str) -> bool:
    name = key.rpartition(".")[2]
    return name in ("path", "start_from", "plugins") or name.endswith("_path")


def anchor(value: Any, folder: Path, key: str = "", depth: int = 0) -> Any:
    """A copy in which paths start from `folder`, and arrays that `detach` stored are loaded."""
    if depth > MAX_NESTING:
        raise InputError(f"Tables and lists may be nested at most {MAX_NESTING} deep.")
    if isinstance(value, Mapping):
        if list(value) == ["npy_path"]:
            return _load_array(folder / str(value["npy_path"]))
        return {name: anchor(item, folder, name, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [anchor(item, folder, key, depth + 1) for item in value]
    if isinstance(value, str | Path) and is_path_key(key):
        path = Path(value)
        return str(folder / (path.expanduser() if path.parts[:1] == ("~",) else path))
    return value


def _load_array(path: Path) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"The stored array {path} cannot be read: {error}") from None


def detach(table: Table) -> tuple[Table, dict[str, Any]]:
    """The table as a run folder stores it, and the arrays and files that go beside it."""
    attachments: dict[str, Any] = {}

    def stored(value: Any, key: str) -> Any:
        if isinstance(value, np.ndarray):
            attachments[name := f"arrays/{len(attachments)}.npy"] = value
            return {"npy_path": name}
        if isinstance(value, Mapping):
            return {name: stored(item, name) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [stored(item, key) for item in value]
        if key == "plugins":
            path = Path(value)
            if attachments.setdefault(name := f"plugins/{path.name}", path) != path:
                raise SettingError("plugins", f"names two files called {path.name}.")
            return name
        return value.item() if isinstance(value, np.generic) else value

    return stored(table, ""), attachments


def files(table: Table) -> Iterator[tuple[str, bytes]]:
    """The files that store a scenario, by name. scenario.toml comes last, to mark them complete."""
    stored, attachments = detach(table)
    for name, attachment in attachments.items():
        if isinstance(attachment, Path):
            yield name, attachment.read_bytes()
        else:
            plain = np.array(attachment.tolist()) if attachment.dtype == object else attachment
            np.save(buffer := io.BytesIO(), plain, allow_pickle=False)
            yield name, buffer.getvalue()
    yield "scenario.toml", dumps(stored).encode()


def dumps(table: Table) -> str:
    import tomli_w

    try:
        text = tomli_w.dumps(table)
        text.encode()
    except (TypeError, UnicodeEncodeError) as error:
        raise InputError(f"A setting cannot be stored as TOML: {error}.") from None
    return text


def parse_override(text: str) -> tuple[str, Any]:
    """KEY=VALUE from the command line. A value that is not TOML is taken as text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text} must have the form KEY=VALUE, such as stop.epochs=100.")
    try:
        (parsed,) = parse(f"value = {value}").values()
    except ValueError:
        parsed = value.strip()
    return key.strip(), parsed


def split_key(dotted: str) -> Key:
    """The parts of a dotted key, which may be quoted as in TOML."""
    try:
        ((key, _),) = flatten(anchor(parse(f"{dotted} = 0"), Path())).items()
    except ValueError:
        raise InputError(f"{spell(dotted)} is not a dotted key, such as model.depth.") from None
    return key


def overridden(table: Table, overrides: Mapping[str, Any]) -> Table:
    """A copy with values set by dotted key. A path among them starts from the working folder."""
    for dotted, value in overrides.items():
        key = split_key(dotted)
        table = assigned(table, key, anchor(value, Path.cwd(), key[-1]))
    return table


def assigned(table: Any, key: Key, value: Any) -> Table:
    """A copy with one value set, or removed if it is None."""
    table = dict(table) if isinstance(table, dict) else {}
    table[key[0]] = assigned(table.get(key[0]), key[1:], value) if key[1:] else value
    return {name: item for name, item in table.items() if item is not None}


def flatten(table: Mapping[str, Any], prefix: Key = ()) -> dict[Key, Any]:
    flat: dict[Key, Any] = {}
    for name, value in table.items():
        key = (*prefix, name)
        flat.update(flatten(value, key) if isinstance(value, Mapping) and value else {key: value})
    return flat


def differences(before: Table, after: Table) -> Iterator[tuple[Key, Any, Any]]:
    """Each key whose value differs, with both values; None where it is absent."""
    old, new = flatten(before), flatten(after)
    for key in {**new, **old}:
        if old.get(key) != new.get(key):
            yield key, old.get(key), new.get(key)


@contextlib.contextmanager
def located(source: object) -> Iterator[None]:
    """Put the scenario's name in front of any error in it."""
    try:
        yield
    except InputError as error:
        if source is None:
            raise
        raise InputError(f"{source}: {error}") from None
