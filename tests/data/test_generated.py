"""The datasets that need no file of the user's."""

import string
import subprocess
import sys

import numpy as np
import pytest
from sklearn import datasets

from hinfsim import InputError
from hinfsim_data import Clusters, Letters, Sklearn


def load(dataset, seed=0):
    return dataset.load(np.random.default_rng(seed))


def test_letters_are_26_different_pictures_in_alphabetical_order():
    data = load(Letters())
    assert data.schema.targets.columns[0].categories == tuple(string.ascii_uppercase)
    assert data.train.targets.ravel().tolist() == list(range(26))
    assert len(np.unique(data.train.inputs, axis=0)) == 26
    t = data.train.inputs[19].reshape(data.schema.image_shape)
    assert t.tolist() == [[1] * 7] + [[0, 0, 0, 1, 0, 0, 0]] * 6
    assert not Letters().standardize
    assert not Letters().shuffle


def test_clusters_have_the_spread_and_noise_asked_for():
    rows = load(Clusters(features=200, centres=20, copies=30, spread=7, noise=0.5)).train.inputs
    clusters = rows.reshape(20, 30, 200)
    assert clusters.mean(axis=1).std() == pytest.approx(7, rel=0.05)
    assert clusters.var(axis=1, ddof=1).mean() == pytest.approx(0.25, rel=0.02)


@pytest.mark.parametrize(
    "dataset", [Clusters(copies=10**12), Sklearn(name="patches", patches=10**12)]
)
def test_what_cannot_fit_is_refused(dataset):
    with pytest.raises(InputError, match="of memory"):
        load(dataset)


@pytest.mark.parametrize("name", ["digits", "wine", "breast_cancer", "iris"])
def test_classes_are_scikit_learns(name):
    bunch, data = getattr(datasets, f"load_{name}")(), load(Sklearn(name=name))
    assert np.array_equal(data.train.inputs, bunch.data)
    labels = data.schema.targets.label(data.train.targets)["class"]
    assert np.array_equal(labels, bunch.target_names[bunch.target])
    assert load(Sklearn(name=name, targets=False)).schema.output_size == 0


@pytest.mark.parametrize(("name", "outputs"), [("diabetes", 1), ("linnerud", 3)])
def test_regressions_have_numeric_targets(name, outputs):
    schema = load(Sklearn(name=name)).schema
    assert (schema.output_size, schema.is_classification) == (outputs, False)


def test_test_patches_share_no_pixel_column_with_training_patches(monkeypatch):
    photographs = datasets.load_sample_images()
    photographs.images = np.broadcast_to(255.0 * np.arange(640)[:, None], (2, 427, 640, 3))
    monkeypatch.setattr(datasets, "load_sample_images", lambda: photographs)
    data = load(Sklearn(name="patches"))
    assert data.train.inputs.shape == data.test.inputs.shape == (1200, 64)
    assert data.train.inputs.max() < data.test.inputs.min()
    assert (np.diff(data.train.inputs.reshape(-1, 8, 8), axis=2) == 1).all()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(InputError, match="pip install scikit-learn"):
        load(Sklearn(name="iris"))


def test_reading_text_imports_no_heavy_library(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    code = """import sys, hinfsim_data as d
d.Letters().load(None), d.Table(path="t.csv").load(None)
print({"pandas", "openpyxl", "pyarrow", "sklearn", "numba"}.intersection(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
