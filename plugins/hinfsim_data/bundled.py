"""The data that comes with scikit-learn, so that nothing is downloaded."""

from types import ModuleType
from typing import Literal

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hinfsim import Array, Data, Dataset, InputError, require_memory, setting

type Name = Literal["digits", "patches", "diabetes", "wine", "breast_cancer", "iris", "linnerud"]


@attrs.frozen(kw_only=True)
class Sklearn(Dataset):
    """A small data set of scikit-learn's, or grey patches of its two sample photographs."""

    name: Name = setting(help="Which data set.")
    targets: bool = setting(True, help="Whether to load the targets; patches have none.")
    patches: int = setting(1200, at_least=1, help="Training patches; as many again are for tests.")
    patch_size: int = setting(8, at_least=1, at_most=128, help="The side of a patch, in pixels.")

    def load(self, rng: np.random.Generator) -> Data:
        if self.name == "patches":
            return self._patches(rng)
        loader = getattr(_datasets(), f"load_{self.name}")
        bunch = loader(scaled=False) if self.name == "diabetes" else loader()
        inputs = dict(zip(bunch.feature_names, bunch.data.T, strict=True))
        if self.name == "diabetes":
            targets = {"progression": bunch.target}
        elif self.name == "linnerud":
            targets = dict(zip(bunch.target_names, bunch.target.T, strict=True))
        else:
            targets = {"class": bunch.target_names[bunch.target]}
        return Data.of(
            inputs,
            targets if self.targets else None,
            classify="class" in targets,
            image_shape=(8, 8) if self.name == "digits" else None,
        )

    def _patches(self, rng: np.random.Generator) -> Data:
        """Training patches from the left two thirds, and test patches from the rest."""
        require_memory(
            4 * 8 * self.patches * self.patch_size**2,
            f"{self.patches:,} patches of {self.patch_size} × {self.patch_size} pixels",
            "Use fewer or smaller patches.",
        )
        grey = np.mean(_datasets().load_sample_images().images, axis=-1) / 255
        sides = np.split(grey, [2 * grey.shape[2] // 3], axis=2)
        train, test = (self._cut(images, rng) for images in sides)
        return Data.of(train, test=(test, None), image_shape=(self.patch_size, self.patch_size))

    def _cut(self, images: Array, rng: np.random.Generator) -> Array:
        windows = sliding_window_view(images, (1, self.patch_size, self.patch_size))
        image, top, left = rng.integers(windows.shape[:3], size=(self.patches, 3)).T
        return windows[image, top, left].reshape(self.patches, -1)


def _datasets() -> ModuleType:
    try:
        from sklearn import datasets
    except ImportError:
        raise InputError(
            "The dataset sklearn needs scikit-learn: pip install scikit-learn."
        ) from None
    return datasets
