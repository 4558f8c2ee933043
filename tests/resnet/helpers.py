"""Runs on arrays, to be stepped by hand, and the references that match them."""

import numpy as np

import hinfsim
from hinfsim import Arrays, Scenario, Span, Stop
from hinfsim_resnet import Resnet
from tests.resnet import reference


def start(model, learner, X, Y, **settings):
    """By default the rows are unscaled and in order."""
    settings = {"standardize": False, "shuffle": False} | settings
    return start_on(Arrays(inputs=X, targets=Y, **settings), model, learner)


def start_on(dataset, model, learner, seed=0):
    stop = Stop(epochs=1)  # These runs are stepped by hand, so nothing reads the limit.
    return hinfsim.start(
        Scenario(seed=seed, dataset=dataset, model=model, learner=learner, stop=stop)
    )


def advance(run, steps):
    run.take(Span(steps))
    return run


def read(run, probe):
    """Each part of a probe."""
    return [np.array(part.read()) for part in run.probes()[probe]]


def random_rows(rng, rows, inputs, outputs):
    return rng.normal(size=(rows, inputs)), rng.random((rows, outputs))


def random_problem(seed, rows=7, sizes=(1, 2, 5, 7, 8, 9, 16, 17, 33, 60)):
    """A network and rows, with sizes below, at and above the vector widths. 60 pads W."""
    rng = np.random.default_rng(seed)
    inputs, width, outputs = rng.choice(sizes, 3)
    model = Resnet(
        depth=rng.choice([3, 5, 7, 11]),
        width=width,
        slope=rng.uniform(0.5, 3),
        output=str(rng.choice(["sigmoid", "linear"])),
        skip=rng.random() < 0.75,
        init_range=0.5,
    )
    return model, *random_rows(rng, rows, inputs, outputs)


def network_like(model):
    sizes = model.schema.input_size, model.schema.output_size, model.depth, model.width
    return reference.Network(*sizes, model.slope, model.output, model.skip)


def assert_close(actual, expected, tolerance=1e-10):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
