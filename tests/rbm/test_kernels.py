import numpy as np
import pytest
from scipy import special, stats

from hinfsim_rbm.kernels import binary, draws, elementary, units
from tests.rbm import reference

TOLERANCE = {np.float32: 5e-6, np.float64: 1e-11}
both_precisions = pytest.mark.parametrize("dtype", list(TOLERANCE))


@both_precisions
def test_sigmoid_and_curvature_keep_their_relative_precision(dtype):
    magnitudes = np.geomspace(1e-6, 39.9, 2000)
    A = np.hstack([0, magnitudes, -magnitudes]).astype(dtype)[None]
    P, same, L = A.copy(), A.copy(), np.empty_like(A)
    units.activate(P, np.zeros(A.size, dtype))
    units.bound_terms(same, np.zeros(A.size, dtype), L)
    np.testing.assert_allclose(P, special.expit(A.astype(float)), rtol=TOLERANCE[dtype])
    np.testing.assert_allclose(L, reference.curvature(A.astype(float)), rtol=TOLERANCE[dtype])
    np.testing.assert_array_equal(same, P)


@both_precisions
def test_sigmoid_saturates_exactly_and_keeps_nan(dtype):
    A = np.array([[-np.inf, -1e30, -90, 90, 1e30, np.inf, np.nan]], dtype)
    units.activate(A, np.zeros(7, dtype))
    np.testing.assert_array_equal(A[0], [0, 0, 0, 1, 1, 1, np.nan])


@both_precisions
def test_log1p_keeps_its_relative_precision_and_does_not_hide_an_overflow(dtype):
    x = np.hstack([0, np.geomspace(1e-30, 1e30, 2000)]).astype(dtype)
    ours = [elementary.log1p(number) for number in x]
    np.testing.assert_allclose(ours, np.log1p(x.astype(float)), rtol=TOLERANCE[dtype])
    assert not np.isfinite([elementary.log1p(dtype(bad)) for bad in (np.inf, np.nan)]).any()


@both_precisions
@pytest.mark.parametrize(
    "shape", [(3, 2, 1), (65, 7, 5), (1024, 64, 64), (1100, 70, 131), (1025, 129, 65)]
)
def test_binary_products_equal_dense_ones(dtype, shape):
    (rows, visible, hidden), rng = shape, np.random.default_rng(0)
    H = rng.random((rows, hidden)) < 0.4
    W = rng.integers(-99, 99, (visible, hidden)).astype(dtype)
    product, gram = np.full((rows, visible), np.nan, dtype), np.empty((hidden, hidden), dtype)
    binary.binary_product(H, W, product)
    binary.binary_gram(H, gram)
    np.testing.assert_array_equal(product, H @ W.T)
    np.testing.assert_array_equal(gram, H.T @ H.astype(dtype))


def normals(key, shape=(2000, 1000)):
    X = np.zeros(shape, np.float32)
    draws.add_normals(X, key)
    return X.astype(float)


def test_normals_have_the_normal_distribution_out_to_the_tails():
    x = normals(1).ravel()
    assert stats.kstest(x[::7], "norm").pvalue > 1e-3
    tail = np.geomspace(1e-5, 0.02, 8)
    edges = np.hstack([0, tail, np.linspace(0.03, 0.97, 95), 1 - tail[::-1], 1])
    counts, _ = np.histogram(special.ndtr(x), edges)
    assert stats.chisquare(counts, np.diff(edges) * x.size).pvalue > 1e-3


def test_normals_are_independent_within_pairs_along_the_array_and_across_keys():
    x, other = normals(2).ravel(), normals(3).ravel()
    pairs = [np.split(x, 2), (x, other), *((x[:-lag], x[lag:]) for lag in (1, 2, 16, 1000))]
    for first, second in pairs:
        cells = 8 * np.floor(7.9999 * special.ndtr(first)) + np.floor(7.9999 * special.ndtr(second))
        assert stats.chisquare(np.bincount(cells.astype(int))).pvalue > 1e-4


def test_each_element_of_an_odd_array_is_normal_over_keys():
    x = np.vstack(
        [normals(key, (1, 3)) for key in np.random.default_rng(0).integers(2**63, size=3000)]
    )
    assert stats.kstest(x, "norm").pvalue.min() > 1e-3
    np.testing.assert_allclose(np.cov(x.T), np.eye(3), atol=0.08)


def test_bits_come_with_their_probabilities():
    p, rows = np.array([0, 1e-3, 0.2, 0.5, 0.999, 1], np.float32), 200_000
    H = np.empty((rows, len(p)), bool)
    draws.draw_bits(np.tile(p, (rows, 1)), 4, H)
    assert (abs(H.mean(axis=0) - p) <= 4 * np.sqrt(p * (1 - p) / rows)).all()
    assert abs(np.corrcoef(H[:, 2], H[:, 3])[0, 1]) < 4 / np.sqrt(rows)
