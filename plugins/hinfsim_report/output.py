"""Puts the report's files in place. It replaces and deletes only what it wrote itself."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from hinfsim import InputError, replacing

FIGURES = "figures"
LEDGER = f"{FIGURES}/.written"  # The digest and name of each file, as sha256sum prints them.


def publish(out: Path, files: Mapping[str, bytes]) -> None:
    """Write files by their names within `out`, and remove earlier figures not among them."""
    ledger = out / LEDGER
    try:
        ledger.parent.mkdir(parents=True, exist_ok=True)
        known = set(ledger.read_bytes().splitlines()) if ledger.is_file() else set()
        # Only names found on disk are trusted: the ledger may come with someone else's folder.
        listed = {entry.partition(b"  ")[2] for entry in known}
        present = {*files, *(f"{FIGURES}/{path.name}" for path in ledger.parent.iterdir())}
        ours = {
            name: entry
            for name in present
            if name.encode(errors="replace") in listed and (out / name).is_file()
            if (entry := _entry(name, (out / name).read_bytes())) in known
        }
        for name in files:
            if name not in ours and (out / name).exists():
                raise InputError(
                    f"{out / name} is not as hinfsim plot wrote it, so it may be your own work. "
                    "Move or delete it, or write elsewhere with --out."
                )
        entries = [_entry(name, content) for name, content in files.items()]
        # Old and new are both listed until the end, so that a kill leaves no file unaccounted for.
        _write(ledger, b"\n".join([*ours.values(), *entries, b""]))
        for name in ours.keys() - files.keys():
            (out / name).unlink()
        for name, content in files.items():
            _write(out / name, content)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(
            f"{error.filename} cannot be written: {error.strerror}. Write elsewhere with --out."
        ) from None


def _entry(name: str, content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}  {name}".encode()


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
