"""The slips that a new learner's author makes are named, and never give a wrong result."""

import inspect
from pathlib import Path

import pytest

import hinfsim
from tests.support import TOYS, toy

HEADER = """
import attrs
from hinfsim import Learner, setting

@attrs.frozen(kw_only=True)
class Mine(Learner):
    def update(self, run): pass
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def prepare(self, model, data): pass", "must return a Learner, not None"),
        ("def initial_state(self, run): pass", "must return a Mapping, not None"),
        ("def initial_state(self, run): return {'weights': 0}", "cannot be called 'weights'"),
        ("def initial_state(self, run): return {'p': [[1], [2, 3]]}", "one array of numbers"),
        ("def update(self, run): run.state['p'] += 1", "return it from initial_state"),
        ("def update(self, run): run.weights = [1, 2]", "keeps its initial shape"),
        ("def update(self, run): y = run.sample()[1]; y -= 1", "read-only"),
        ("def update(self, run): self.p = 1", "Keep what changes in run.state"),
        ("kind: str = 'mine'", "drop its annotation"),
        ("rate = setting(1.0, help='')", "needs an annotation"),
        ("rate: flaot = setting(1.0, help='')", "annotation of Mine fails: name 'flaot' is not"),
    ],
)
def test_a_slip_is_named(body, message):
    Path("mine.py").write_text(f"{HEADER}    {body}\n")
    with pytest.raises(Exception, match=message):
        hinfsim.run(
            toy({"plugins": [str(TOYS), "mine.py"], "learner.kind": "mine", "observers": {}})
        )


def test_a_settings_type_may_be_an_alias():
    Path("mine.py").write_text(
        f"type Rates = tuple[float, ...]\n{HEADER}    rates: Rates = setting((), above=0, help='')"
    )
    mine = {"plugins": [str(TOYS), "mine.py"], "learner.kind": "mine", "observers": {}}
    result = hinfsim.run(toy({**mine, "learner.rates": [1, 2]}))
    assert result.settings["learner"]["rates"] == [1.0, 2.0]
    with pytest.raises(hinfsim.InputError, match="each item a number above 0"):
        hinfsim.run(toy({**mine, "learner.rates": [1, -2]}))


def test_every_public_signature_can_be_inspected():
    public = [getattr(hinfsim, name) for name in hinfsim.__all__]
    classes = [each for each in public if inspect.isclass(each)]
    members = [member for cls in classes for member in vars(cls).values()]
    signatures = {f: inspect.signature(f) for f in filter(inspect.isfunction, public + members)}
    assert "run" in signatures[hinfsim.Learner.update].parameters


def test_the_letters_take_a_learner_that_has_no_covariance():
    result = hinfsim.run("letters", overrides={"learner.kind": "adam", "stop.epochs": 1})
    assert list(result.trace) == ["loss", "weights"]
