"""The task of the deep residual H∞ paper."""

import functools
from importlib import resources

import attrs
import numpy as np

from hinfsim import Data, Dataset, setting


@attrs.frozen(kw_only=True)
class Letters(Dataset):
    """The 26 capital letters as 7 × 7 dots of 0 or 1, in alphabetical order."""

    standardize: bool = setting(False, help="Scale each dot by its mean and deviation.")
    shuffle: bool = setting(False, help="Take the letters in a new order each epoch.")

    def load(self, rng: np.random.Generator) -> Data:
        return _font()


@functools.cache  # Reading it takes a third as long as auto-ehf takes to learn it.
def _font() -> Data:
    text = resources.files(__package__).joinpath("letters.txt").read_text("ascii")
    glyphs = {letter: "".join(rows) for letter, *rows in map(str.split, text.splitlines())}
    dots = np.array([[dot == "#" for dot in glyph] for glyph in glyphs.values()], dtype=float)
    data = Data.of(dots, {"letter": list(glyphs)}, image_shape=(7, 7))
    data.train.inputs.flags.writeable = data.train.targets.flags.writeable = False
    return data
