"""The transcription that the kernels are held to is itself held to the paper's first principles."""

import numpy as np
import pytest

from tests.resnet import reference
from tests.resnet.helpers import assert_close


@pytest.mark.parametrize("hyper", [False, True], ids=["l-ehf", "l-ehhf"])
@pytest.mark.parametrize("seed", range(5))
def test_a_neurons_update_solves_the_block_riccati_equation(hyper, seed):
    rng = np.random.default_rng(seed)
    x, u, e, root = (rng.normal(size=shape) for shape in [6, 4, 4, (6, 6)])
    sigma, gamma, noise = root @ root.T / 6, rng.uniform(1.2, 5), rng.uniform(0.1, 1)
    H = np.outer(u, x)
    if hyper:
        r = c = rho = 1 - gamma**-2
        gain, expected = reference.riccati(sigma, H, rho, gamma**2 * rho)
    else:
        r, c, rho = noise, 1 - noise / gamma**2, 1.0
        gain, expected = reference.riccati(sigma, H, noise, gamma**2)
    w, left = np.zeros(6), e.copy()

    reference.update_neuron(w, sigma, x, u, left, r, c, rho)

    assert_close(w, gain @ e, 1e-12)
    assert_close(sigma, expected / rho, 1e-12)
    assert_close(left, e - H @ w, 1e-12)


def test_the_guard_is_a_measurement_of_one_weight():
    sigma = np.array([[8.0, 1.0], [1.0, 2.0]])
    expected = np.linalg.inv(np.linalg.inv(sigma) + np.diag([1 / 8, 0]))
    assert reference.guard(sigma, max_variance=5) == 1
    assert_close(sigma, expected, 1e-14)
    assert sigma[0, 0] == 4


@pytest.mark.parametrize("skip", [True, False])
@pytest.mark.parametrize("output", ["sigmoid", "linear"])
@pytest.mark.parametrize("depth", [3, 5, 9])
def test_the_jacobian_equals_numerical_differentiation(depth, output, skip):
    rng = np.random.default_rng(depth)
    network = reference.Network(3, 2, depth, 4, output=output, skip=skip)
    weights, X = rng.uniform(-1, 1, network.size), rng.normal(size=(1, 3))
    # A complex step differentiates with no cancellation.
    steps = weights + 1e-30j * np.eye(network.size)
    numerical = np.array([network.predict(w, X)[0].imag * 1e30 for w in steps]).T
    assert_close(reference.jacobian(network, weights, X[0])[1], numerical, 1e-12)
