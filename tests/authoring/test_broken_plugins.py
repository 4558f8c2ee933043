"""Installed packages with faults, beside a sound one."""

import sys

import pytest

import hinfsim
from tests.support import cli, cli_json

LEARNER = '''
import hinfsim

class {name}(hinfsim.Learner):
    """Shrinks the weights."""

    def update(self, run):
        run.weights *= 0.5
'''
HOOK = """
@hinfsim.hookimpl
def {hook}():
    return [{classes}]
"""


def plugin(*classes, hook="hinfsim_components"):
    definitions = "".join(LEARNER.format(name=name) for name in classes)
    return definitions + HOOK.format(hook=hook, classes=", ".join(classes))


FAULTS = {
    "import": ("import absent_library", "No module named 'absent_library'"),
    "syntax": ("def (", "SyntaxError"),
    "exit": ("raise SystemExit('no licence')", "no licence"),
    "misspelt": (plugin("Lost", hook="hinfsim_componets"), "Did you mean hinfsim_components?"),
    "unmarked": (plugin("Lost").replace("@hinfsim.hookimpl", ""), "@hinfsim.hookimpl"),
    "raising": (plugin("Lost").replace("[Lost]", "1 / 0"), "ZeroDivisionError"),
    "arguments": (plugin("Lost").replace("components()", "components(registry)"), "registry"),
    "instance": (plugin("Lost").replace("[Lost]", "[Lost()]"), "is not a subclass"),
    "abstract": (plugin("Lost").replace("update", "updat"), "Lost must define update"),
    "duplicate": (plugin("Adam"), "adam of a-faulty is already taken by hinfsim"),
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution on the path, as pip would."""
    site, modules = tmp_path / "site", []

    def install(package, source):
        modules.append(module := package.replace("-", "_"))
        info = site / f"{module}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[hinfsim]\nplugin = {module}\n")
        (site / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(site)
        hinfsim.installed.cache_clear()

    yield install
    hinfsim.installed.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)


def run_with(kind):
    return (
        "run",
        "letters",
        f"--set=learner.kind={kind}",
        "--set=stop.epochs=1",
        "--set=observers={}",
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_nothing_else_and_is_reported(install, fault):
    source, cause = FAULTS[fault]
    install("a-faulty", source)  # By its name, it is loaded before the sound one.
    install("b-sound", plugin("Shrink"))

    listing = cli("list")
    assert listing.exit_code == 0
    (report,) = (line for line in listing.output.splitlines() if "a-faulty: " in line)
    assert cause in listing.output[listing.output.index(report) :]
    assert cli("--help").exit_code == 0
    assert cli_json(*run_with("shrink"))["status"] == "finished"

    missing = cli(*run_with("lost"))
    assert missing.exit_code == 2
    assert "a-faulty" in missing.stderr
    assert cause in missing.stderr


def test_a_duplicate_replaces_no_built_in_and_spares_its_siblings(install):
    install("a-faulty", plugin("Adam", "Shrink"))
    assert hinfsim.installed().find("learner", "adam").__module__.startswith("hinfsim_resnet")
    assert hinfsim.installed().find("learner", "shrink").__module__ == "a_faulty"
    result = cli(*run_with("adam"))
    assert result.exit_code == 0
    assert "already taken by hinfsim" in result.stderr


def test_a_kind_of_two_packages_names_both_when_it_is_used(install):
    install("first", plugin("Shrink"))
    install("second", plugin("Shrink"))
    result = cli(*run_with("shrink"))
    assert result.exit_code == 0
    assert "shrink of second is already taken by first" in result.stderr
