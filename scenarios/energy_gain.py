"""The components of energy-gain.toml."""

import attrs
import numpy as np

import hinfsim
from hinfsim import Arrays, Data, Dataset, Evaluation, Span, Stop, setting
from hinfsim_resnet import Linear


@attrs.frozen(kw_only=True)
class Signs(Dataset):
    """Inputs of ±1, and a noisy linear function of them."""

    rows: int = setting(300, at_least=1, at_most=3000, help="Rows.")
    inputs: int = setting(3, at_least=1, at_most=100, help="Inputs.")

    def load(self, rng):
        X = rng.choice([-1.0, 1.0], (self.rows, self.inputs))
        return Data.of(X, X @ rng.normal(size=self.inputs) + rng.normal(size=self.rows))


@attrs.frozen(kw_only=True)
class MeteredLinear(Linear):
    """The linear model, with its filter's worst-case energy gain (eq. 1) as the metric."""

    def evaluate(self, run):
        # The filtered errors H (w - ŵ) are linear in the disturbances: the initial error of each
        # weight, and the noise of each row. So give each unit disturbance an output of its own,
        # and the worst case is the largest singular value of the errors that they cause.
        X = run.data.train.inputs
        H = np.array([self.linearize(run.weights, x)[1][0] for x in X])
        signal = np.hstack([np.sqrt(run.learner.epsilon0) * H, np.zeros((len(H), len(H)))])
        noise = np.hstack([np.zeros_like(H), np.eye(len(H))])
        dataset = Arrays(inputs=H, targets=signal + noise, standardize=False, shuffle=False)
        trial = hinfsim.start(
            hinfsim.Scenario(
                dataset=dataset, model=Linear(bias=False), learner=run.learner, stop=Stop(epochs=1)
            )
        )
        errors = np.empty_like(signal)
        for k, h in enumerate(H):
            trial.take(Span(1))
            errors[k] = signal[k] - trial.model.predict(trial.weights, h[None])
        return Evaluation(metrics={"energy_gain": float(np.linalg.norm(errors, 2))})
