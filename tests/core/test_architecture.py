import ast
import subprocess
import sys
from pathlib import Path

import pytest

import hinfsim

ROOT = Path(__file__).parents[2]
LAYERS = [
    "support", "version", "data", "engine", "storage", "assembly", "running", "sweeps", "api",
    "cli", "estimators",
]  # fmt: skip


def imports_of(folder):
    """Each absolute import below a folder, as a file, a module and the names taken from it."""
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name, []) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield path, node.module, [alias.name for alias in node.names]


def layers_used_by(path):
    """The parts of the core that a module imports when it runs; annotations may look upwards."""
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.level == 2:
            names = [node.module] if node.module else [alias.name for alias in node.names]
            yield from (name.split(".")[0] for name in names)


def test_each_layer_of_the_core_uses_only_those_before_it():
    layers = sorted((ROOT / "hinfsim").glob("*/__init__.py"))
    assert len(layers) > 5
    for layer in (path.parent for path in layers):
        used = {name for path in layer.glob("*.py") for name in layers_used_by(path)}
        assert used <= set(LAYERS[: LAYERS.index(layer.name)]), layer.name


def test_the_core_imports_no_plugin_and_no_hdf5():
    modules = {module.split(".")[0] for _, module, _ in imports_of(ROOT / "hinfsim")}
    assert "numpy" in modules
    assert not [module for module in modules if module.startswith(("hinfsim_", "h5py"))]


@pytest.mark.parametrize(
    "plugin", sorted((ROOT / "plugins").glob("hinfsim_*")), ids=lambda p: p.name
)
def test_a_plugin_imports_only_the_cores_public_names(plugin):
    permitted = {"hinfsim", "hinfsim.jit"}
    permitted |= {"hinfsim_hdf5"} if plugin.name == "hinfsim_report" else set()
    for path, module, names in imports_of(plugin):
        if module.startswith("hinfsim") and not module.startswith(plugin.name):
            assert module in permitted, path
            assert module != "hinfsim" or set(names) <= set(hinfsim.__all__), path


def test_loading_the_plugins_imports_nothing_heavy():
    script = (
        "import sys, hinfsim.cli; assert not hinfsim.installed().problems;"
        "print(*(m for m in 'numba scipy h5py pandas matplotlib rich'.split() if m in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
