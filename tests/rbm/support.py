import functools

import numpy as np

import hinfsim
from hinfsim import Arrays, Scenario, Stop
from hinfsim_rbm import AuxMl, GbRbm, Schedule


def scenario(V, model, learner=None, steps=1, seed=0, **dataset):
    return Scenario(
        dataset=Arrays(inputs=V, **dataset),
        model=model,
        learner=learner,
        stop=Stop(steps=steps),
        seed=seed,
        threads=1,
    )


def train(*arguments, out=None, **options):
    return hinfsim.run(scenario(*arguments, **options), out)


def correlated(rows, columns, seed=0):
    """Rows with a few strong directions, one of them bimodal, in columns of unlike units."""
    rng = np.random.default_rng(seed)
    factors = np.column_stack([rng.choice([-2, 2], rows), rng.standard_normal((rows, 2))])
    V = factors @ rng.standard_normal((3, columns)) + 0.5 * rng.standard_normal((rows, columns))
    return 5 + V * rng.uniform(0.5, 20, columns)


def laplace_mixture(rows, seed):
    """Two independent Laplace variables of variance 1, rotated."""
    cos, sin = np.cos(0.6), np.sin(0.6)
    return np.random.default_rng(seed).laplace(0, 0.5**0.5, (rows, 2)) @ [[cos, sin], [-sin, cos]]


def laplace_metrics(seed, hidden=4):
    """PyDeep's example: four hidden units with learned variances."""
    model = GbRbm(hidden=hidden, learn_sigma=True, init_range=1, init_activity=0.02)
    learner = AuxMl(gamma=Schedule(start=0.3, end=0.8, steps=10_000), batch_size=500)
    rows, test = laplace_mixture(50_000, seed=0), laplace_mixture(200_000, seed=1)
    return train(rows, model, learner, 10_000, seed, test_inputs=test).metrics


@functools.cache
def real_rows(name):
    """The training and test rows of scikit-learn's digits or patches."""
    dataset = hinfsim.installed().find("dataset", "sklearn")(name=name)
    data = dataset.load(rng := np.random.default_rng(0))
    data = data if data.test else data.hold_out("test", 1 / 3, rng)
    return data.train.inputs, data.test.inputs
