import pytest

from hinfsim_report.gallery import Gallery


@pytest.fixture
def drawn(monkeypatch):
    """The drawings of `hinfsim plot` by name. No pixels are made, since they take most time."""
    drawings = {}
    render = Gallery._render

    def keep(self, drawing, prefix):
        drawing.figure.savefig = lambda file, format: file.write(drawing.name.encode())
        picture = render(self, drawing, prefix)
        drawings[picture.file.removeprefix("figures/").removesuffix(".png")] = drawing
        return picture

    monkeypatch.setattr(Gallery, "_render", keep)
    return drawings
