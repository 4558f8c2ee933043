"""Generated problems for regression, streams and system identification."""

import attrs
import numpy as np

from hinfsim import Array, Data, Dataset, Lags, SettingError, require_memory, setting


@attrs.frozen(kw_only=True)
class Friedman(Dataset):
    """Friedman's first regression problem: ten uniform inputs, of which five matter.

    y = 10 sin(π x0 x1) + 20 (x2 - 1/2)² + 10 x3 + 5 x4, plus Gaussian noise.
    """

    rows: int = setting(1000, at_least=1, help="Number of rows.")
    noise: float = setting(1.0, at_least=0, help="Standard deviation of the noise.")
    drift_at: int | None = setting(
        None, at_least=0, help="From this row on, y reads x3, x5, x1, x0 and x2 instead."
    )

    def load(self, rng: np.random.Generator) -> Data:
        require_memory(4 * 8 * 11 * self.rows, f"{self.rows:,} rows", "Use fewer rows.")
        X = rng.random((self.rows, 10))
        read = X[:, :5].copy()
        if self.drift_at is not None:
            read[self.drift_at :] = X[self.drift_at :, [3, 5, 1, 0, 2]]
        a, b, c, d, e = read.T
        y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
        y += rng.normal(0, self.noise, self.rows)
        return Data.of({f"x{j}": column for j, column in enumerate(X.T)}, {"y": y})


@attrs.frozen(kw_only=True)
class Plant(Dataset):
    """A simulated mass on a stiffening spring, pushed by a random force, with a noisy sensor.

    From the position p, the one before, q, and the force u, the next position is
    1.6 p - 0.85 q - 0.15 p³ / (1 + p²) + 0.2 u.
    """

    rows: int = setting(3000, at_least=1, help="Number of samples.")
    noise: float = setting(0.05, at_least=0, help="Standard deviation of the sensor's noise.")
    lags: int = setting(2, at_least=0, help="Past samples of each signal that the model sees.")
    shuffle: bool = setting(False, help="A series keeps its order.")

    def __attrs_post_init__(self) -> None:
        if self.shuffle:
            raise SettingError("shuffle", "= true is not allowed; a series keeps its order.")

    def load(self, rng: np.random.Generator) -> Data:
        require_memory(16 * 8 * self.rows, f"{self.rows:,} rows", "Use fewer rows.")
        force = rng.normal(size=self.rows // 3 + 1).repeat(3)[: self.rows]
        position = _respond(force) + rng.normal(0, self.noise, self.rows)
        lags = Lags(inputs=self.lags, targets=self.lags)
        return Data.of({"force": force}, {"position": position}, lags=lags)


def _respond(force: Array) -> Array:
    position = [0.0, 0.0]
    for push in force[:-1].tolist():
        before, p = position[-2:]
        position.append(1.6 * p - 0.85 * before - 0.15 * p**3 / (1 + p * p) + 0.2 * push)
    return np.array(position[1:])
