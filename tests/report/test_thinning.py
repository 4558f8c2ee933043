import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hinfsim_hdf5 import Series
from hinfsim_hdf5.layout import Part
from hinfsim_report import thinning
from hinfsim_report.view import View


def series_of(values):
    return Series(Part((), "f8"), 10 * np.arange(len(values)), lambda i, j: values[i:j])


@given(st.lists(st.floats(), min_size=1, max_size=300), st.integers(2, 40), st.data())
def test_an_envelope_holds_true_rows_with_both_ends_and_both_extremes(values, stretches, data):
    values = np.array(values)
    first = data.draw(st.integers(0, len(values) - 1))
    rows = range(first, data.draw(st.integers(first + 1, len(values))))
    steps, kept = thinning.envelope(series_of(values), rows, stretches)
    np.testing.assert_array_equal(kept, values[steps // 10])
    assert (np.diff(steps) > 0).all()
    assert (steps[0], steps[-1]) == (10 * rows[0], 10 * rows[-1])
    for extreme in (np.fmin, np.fmax):
        np.testing.assert_equal(extreme.reduce(kept), extreme.reduce(values[rows]))


def test_no_spike_is_lost_among_millions_of_rows():
    values = np.ones(2_500_000)
    spikes = np.arange(1234, len(values), 50_000)
    values[spikes], values[spikes + 1] = 2 + np.arange(len(spikes)), 0.5
    steps, _ = thinning.envelope(series_of(values), range(len(values)), 1000)
    assert len(steps) < 7000
    assert {*spikes, *(spikes + 1)} <= set(steps // 10)


@pytest.mark.parametrize("shape", [(50, 100), (1000, 1000)])
def test_reducing_holds_a_block_at_a_time(shape):
    count = 200_000_000 // (8 * np.prod(shape))
    part = Part(shape, "f8", ("row", "column"))
    series = Series(part, np.arange(count), lambda i, j: np.zeros((j - i, *shape)))
    tracemalloc.start()
    corners = thinning.reduced(series, np.arange(count), View(), lambda block: block[:, 0, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert corners.shape == (count,)
    assert peak < 40e6
