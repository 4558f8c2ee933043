"""The docs are true: their commands and code run, and their links lead somewhere.

A page runs from top to bottom in an empty folder, once its listings that name a file are saved.
`console` listings are slow or install things, and are not run.
"""

import re
import shlex

import pytest

import hinfsim
from hinfsim.storage.document import bundled
from tests.pages import DOCS, listings, write_files
from tests.support import cli

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
RUN_WITH_THEIR_CLAIMS = ("tutorial.md", "python.md")  # By tests/authoring.


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.name not in RUN_WITH_THEIR_CLAIMS], ids=name_of
)
def test_a_page_runs(page, tmp_path):
    write_files(page, tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in listings(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                words = shlex.split(line, comments=True)
                if words[:1] == ["hinfsim"]:
                    result = cli(*words[1:])
                    assert result.exit_code == 0, f"{line}\n{result.output}"
                else:
                    assert not words or page.name == "README.md", f"{line} cannot be tested"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in slugs, f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [name_of(page) for page in PAGES[1:] if f"({name_of(page)})" not in readme] == []


@pytest.mark.parametrize("name", [name for name in bundled() if name != "dbn-digits"])
def test_a_bundled_scenario_is_valid(name):
    assert "stop" in hinfsim.check(name)
