"""The generated problems, against an outside library and their own equations."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from hinfsim import SettingError
from hinfsim_data import Friedman, Plant


class Given(np.random.RandomState):
    """Makes scikit-learn evaluate its formula at inputs of our choosing."""

    def __init__(self, X):
        super().__init__(0)
        self.X = X

    def uniform(self, size):
        return self.X


def test_friedman_is_scikit_learns_function_and_drifts_where_told():
    rows = Friedman(rows=50, noise=0, drift_at=30).load(np.random.default_rng(0)).train
    read = np.vstack([rows.inputs[:30, :5], rows.inputs[30:, [3, 5, 1, 0, 2]]])
    expected = make_friedman1(50, 5, random_state=Given(read))[1]
    np.testing.assert_allclose(rows.targets[:, 0], expected)


def test_the_plant_follows_its_equation():
    rows = Plant(rows=200, noise=0).load(np.random.default_rng(0)).train
    u, y = rows.inputs[1:-1, 0], rows.targets[:, 0]
    p, q = y[1:-1], y[:-2]
    np.testing.assert_allclose(y[2:], 1.6 * p - 0.85 * q - 0.15 * p**3 / (1 + p**2) + 0.2 * u)


@pytest.mark.parametrize("dataset", [Friedman, Plant])
def test_noise_has_the_given_deviation(dataset):
    clean, noisy = (
        dataset(rows=4000, noise=noise).load(np.random.default_rng(0)).train.targets
        for noise in (0, 0.3)
    )
    assert (noisy - clean).std() == pytest.approx(0.3, rel=0.05)


def test_the_plant_is_not_shuffled():
    with pytest.raises(SettingError, match="keeps its order"):
        Plant(shuffle=True)
