"""The listings of a page of the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def listings(page):
    """The language and the text of each fenced block."""
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def write_files(page, folder):
    """Save each listing whose first line names a file."""
    for _, text in listings(page):
        if name := re.match(r"# (\w+\.(?:py|toml))\n", text):
            Path(folder, name[1]).write_text(text, encoding="utf-8")
