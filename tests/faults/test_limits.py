"""What cannot fit is refused before it is allocated, here under a cap of 4 GB and of CPU time."""

import resource
from pathlib import Path

import pytest

from tests.support import process


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize(
    ("scenario", "settings", "message"),
    [
        ("letters", ["model.depth=10001"], "at most 9999"),
        ("letters", ["model.width=10000"], "weights would need"),
        ("letters", ["model.width=1000"], "GB of memory"),
        ("letters", ["model.width=100", "learner.kind=g-ehf"], "l-ehhf, with one Σ per neuron"),
        ("letters", ["stop.epochs=1000000000", "observers.trace.every.covariance=1"], "of disk"),
        ("rbm-ridge", ["model.hidden=1000000"], "would need"),
        ("table1", ["sweep.trials=100000"], "the limits are"),
    ],
)
def test_what_cannot_fit_is_refused(scenario, settings, message):
    options = [word for setting in settings for word in ("--set", setting)]
    result = process("run", scenario, *options, preexec_fn=cap)
    assert result.returncode == 2
    assert message in result.stderr
    assert not Path("runs").exists()
