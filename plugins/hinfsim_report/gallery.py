"""Turns drawings into files' contents. A drawing that fails becomes a note."""

import base64
import gc
import io
import itertools
import logging
import re
import warnings
from collections.abc import Callable, Iterable

import attrs
import matplotlib

from hinfsim import Drawing, InputError

from .output import FIGURES


@attrs.frozen
class Picture:
    """A figure as the page shows it."""

    file: str
    caption: str
    png: str  # In base 64.
    inches: float


class Gallery:
    def __init__(self, formats: Iterable[str]) -> None:
        self.formats = list(dict.fromkeys(["png", *formats]))
        self.files: dict[str, bytes] = {}
        self.lacks_glyphs = False

    def paint(
        self, painter: Callable[[], Iterable[Drawing]], prefix: str, plugin: str | None = None
    ) -> list[Picture]:
        """What a painter draws. Only a plugin's failure is passed over."""
        pictures = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph .* missing from")
            try:
                with matplotlib.rc_context():
                    for drawing in painter():
                        pictures.append(self._render(drawing, prefix))
            except (Exception, SystemExit) as error:
                if plugin is None:
                    raise
                cause = error if isinstance(error, InputError) else repr(error)
                logging.getLogger("hinfsim").warning("%s could not draw: %s", plugin, cause)
        for warning in caught:
            if re.match("Glyph |Matplotlib currently does not support", str(warning.message)):
                self.lacks_glyphs = True
            else:
                warnings.warn(warning.message, stacklevel=1)
        return pictures

    def _render(self, drawing: Drawing, prefix: str) -> Picture:
        # Lower case, because some file systems take Loss and loss for one name.
        stem = re.sub(r"\W+", "-", f"{prefix}-{drawing.name}".lower())[:60].strip("-") or "figure"
        names = (f"{FIGURES}/{stem}{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
        name = next(name for name in names if f"{name}.png" not in self.files)
        figure = drawing.figure
        for suffix in self.formats:
            figure.savefig(buffer := io.BytesIO(), format=suffix)
            self.files[f"{name}.{suffix}"] = buffer.getvalue()
        png = base64.b64encode(self.files[f"{name}.png"]).decode()
        gc.collect(1)  # Figures are cycles that hold megabytes of pixels.
        return Picture(f"{name}.png", drawing.caption, png, figure.get_figwidth())
