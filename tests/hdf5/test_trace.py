from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from numpy.testing import assert_array_equal

import hinfsim
from hinfsim_hdf5 import TraceReader, layout, stores, trace
from tests.support import assert_same_run, cli, cli_json, toy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return hinfsim.run(toy({"stop.steps": 290}), tmp_path_factory.mktemp("run")).folder


def test_rows_are_at_step_0_each_multiple_and_the_last_step(folder):
    with h5py.File(folder / "trace.h5") as file:
        assert file["weights/step"][:].tolist() == [*range(0, 290, 7), 290]
        assert file["loss/step"][:].tolist() == [*range(0, 290, 20), 290]
        assert file["outer/layer_2"].shape == (16, 2, 3)
        assert_array_equal(file["weights/value"][3], hinfsim.run(toy({"stop.steps": 21})).weights)
        assert_array_equal(file["weights/value"][-1], hinfsim.load(folder).weights)
        assert file["loss/value"][-1] == hinfsim.load(folder).loss


def test_xarray_reads_it_with_named_axes(folder):
    with xarray.open_datatree(folder / "trace.h5") as tree:
        layer = tree["outer"]["layer_2"]
        assert layer.dims == ("step", "row_2", "column_2")
        assert_array_equal(layer.sel(step=40), TraceReader.open(folder)["outer"]["layer_2"][2])


def test_hdf5_itself_sees_the_scales_as_attached(folder):
    with h5py.File(folder / "trace.h5") as file:
        layer = file["outer/layer_2"]
        for i, axis in enumerate(["step", "row_2", "column_2"]):
            assert h5py.h5ds.is_attached(layer.id, file["outer"][axis].id, i)


def test_a_trace_in_memory_equals_the_file(folder):
    in_memory, stored = hinfsim.run(toy({"stop.steps": 290})).trace, TraceReader.open(folder)
    assert list(in_memory) == list(stored) == ["loss", "weights", "outer", "dice"]
    for name, track in stored.items():
        assert_array_equal(in_memory[name].steps, track.steps)
        for part, series in track.items():
            assert_array_equal(in_memory[name][part], series)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:], np.s_[-1], np.s_[3, 1], np.s_[2:11:3, 0], np.s_[::-1, :, 1:], np.s_[..., 2],
        np.s_[[9, 2, 2, 3]], np.s_[5:5, 1], np.s_[:, 1, 2],
    ],
)  # fmt: skip
def test_the_reader_indexes_like_numpy(folder, key, monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 200)
    with h5py.File(folder / "trace.h5") as file:
        expected = file["outer/layer_2"][:][key]
    assert_array_equal(TraceReader.open(folder)["outer"]["layer_2"][key], expected, strict=True)


def test_a_wrong_name_gets_the_right_one(folder):
    with pytest.raises(KeyError, match="Did you mean weights"):
        TraceReader.open(folder)["wieghts"]


def test_chosen_layers_only_and_no_loss():
    traced = hinfsim.run(
        toy({"observers.trace.layers": [2], "observers.trace.every.loss": False})
    ).trace
    assert {name: list(track) for name, track in traced.items()} == {
        "weights": ["value"],
        "outer": ["layer_2"],
        "dice": ["value"],
    }


def test_growing_the_file_changes_no_row(monkeypatch):
    table = toy({"stop.epochs": 60})
    hinfsim.run(table, "roomy")
    monkeypatch.setattr(stores, "FIRST_BYTES", 100)
    monkeypatch.setattr(layout, "BLOCK_BYTES", 100)
    monkeypatch.setattr(trace, "BUFFER_ROWS", 3)
    hinfsim.run(table, "grown")
    assert_same_run("roomy", "grown")


def test_a_generous_limit_claims_no_space():
    sizes = []

    class Gauge(hinfsim.Observer):
        def observe(self, run):
            sizes.extend(path.stat().st_size for path in Path("out").glob("trace.h5"))

    table = toy({"stop": {"epochs": 10**6, "loss": 1.0}, "observers.gauge": {}})
    assert hinfsim.run(table, "out", components=[Gauge]).status == "converged"
    assert Path("out/trace.h5").stat().st_size < 50_000 < max(sizes) < 1_200_000


def test_a_growing_trace_is_nan_beyond_its_rows_and_never_far_longer(monkeypatch):
    monkeypatch.setattr(stores, "FIRST_BYTES", 100)
    lengths = set()

    class Reader(hinfsim.Observer):
        def observe(self, run):
            for watcher in run.watchers:
                watcher.flush()
            if run.step:
                with h5py.File("out/trace.h5") as file:
                    written, weights = file["weights/step"][:] >= 0, file["weights/value"][:]
                assert_array_equal(np.isnan(weights).all(axis=1), ~written)
                assert len(written) <= stores.GROWTH * (written.sum() + 1)
                lengths.add(len(written))

    hinfsim.run(toy({"stop.epochs": 90, "observers.reader": {}}), "out", components=[Reader])
    assert len(lengths) >= 3


def test_inspect_shows_settings_and_shapes(folder):
    details = cli_json("inspect", folder)
    assert details["probes"]["outer"]["parts"]["layer_2"] == {"step": 16, "row_2": 2, "column_2": 3}
    assert (details["status"], details["epochs"]) == ("finished", 14.5)
    text = cli("inspect", folder).stdout
    assert 'kind = "noisy", rate = 0.01' in text
    assert "step 16 × row 2 × column 3" in text
