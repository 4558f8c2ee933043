"""The task of the Gaussian-Bernoulli RBM paper."""

import attrs
import numpy as np

from hinfsim import Data, Dataset, require_memory, setting


@attrs.frozen(kw_only=True)
class Clusters(Dataset):
    """Noisy copies of random centres, with no targets. The defaults are the paper's sizes."""

    features: int = setting(1024, at_least=1, help="Columns of each row.")
    centres: int = setting(50, at_least=1, help="Number of clusters.")
    copies: int = setting(100, at_least=1, help="Rows in each cluster.")
    spread: float = setting(100.0, above=0, help="Standard deviation of the centres about 0.")
    noise: float = setting(0.1, at_least=0, help="Standard deviation of a row about its centre.")

    def load(self, rng: np.random.Generator) -> Data:
        rows = self.centres * self.copies
        require_memory(
            2 * 8 * rows * self.features,  # The rows, and their copy as features.
            f"{rows:,} rows of {self.features:,} features",
            "Use fewer centres, copies or features.",
        )
        centres = rng.normal(0, self.spread, (self.centres, 1, self.features))
        points = rng.normal(0, self.noise, (self.centres, self.copies, self.features))
        points += centres
        return Data.of(points.reshape(rows, self.features))
