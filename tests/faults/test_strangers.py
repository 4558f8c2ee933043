"""Someone else's run folder, and an installation that cannot be written to."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import hinfsim
from tests.support import TOYS, cli, toy


@pytest.fixture
def folder_with_code():
    """A run whose plugin file leaves a mark when it is run."""
    hinfsim.run(toy(), "theirs")
    marking = TOYS.read_text() + f"\nPath({str(Path('mark').absolute())!r}).touch()\n"
    Path("theirs/plugins/toys.py").write_text(marking)
    Path("new.csv").write_text("x0,x1,x2\n1,2,3\n")
    return "theirs"


def test_looking_at_a_folder_runs_none_of_its_code(folder_with_code):
    assert cli("inspect", folder_with_code).exit_code == 0
    assert cli("plot", folder_with_code).exit_code == 0
    refusal = cli("predict", folder_with_code, "new.csv")
    assert refusal.exit_code == 2
    assert "--trust" in refusal.stderr
    assert not Path("mark").exists()

    assert cli("predict", folder_with_code, "new.csv", "--trust").exit_code == 0
    assert Path("mark").exists()


def test_a_link_in_a_folder_does_not_redirect_a_write(folder_with_code):
    Path("mine.txt").write_text("mine")
    Path("theirs/.report.html.partial").symlink_to("../mine.txt")
    assert cli("plot", folder_with_code).exit_code == 0
    assert Path("mine.txt").read_text() == "mine"


def test_kernels_run_where_no_cache_can_be_written():
    Path("package").mkdir()
    # A file in the place of each cache folder stops root too, unlike permissions.
    for blocked in ("package/__pycache__", "home"):
        Path(blocked).touch()
    Path("package/double.py").write_text(
        "from hinfsim.jit import kernel\n@kernel()\ndef double(x): return 2 * x\nprint(double(21))"
    )
    home = str(Path("home").absolute())
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": home}
    command = [sys.executable, "package/double.py"]
    assert subprocess.check_output(command, env=environment, text=True) == "42\n"


def test_a_kernel_is_compiled_again_when_its_callee_changes():
    header = "from hinfsim.jit import kernel\n"
    Path("outer.py").write_text(
        f"{header}from inner import inner\n@kernel()\ndef outer(): return inner()\nprint(outer())"
    )
    for value in (1, 22):
        Path("inner.py").write_text(f"{header}@kernel()\ndef inner(): return {value}")
        assert subprocess.check_output([sys.executable, "outer.py"], text=True) == f"{value}\n"
