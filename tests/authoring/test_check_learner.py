import attrs
import numpy as np
import pytest

import hinfsim
from hinfsim import Arrays, Differentiable, InputError, Learner, Model, Probe, setting
from hinfsim.testing import check_learner
from hinfsim_resnet import Linear

REMEMBERED = {}


@pytest.mark.parametrize("learner", hinfsim.installed().of_role("learner"), ids=lambda c: c.kind)
def test_every_registered_learner_keeps_the_contract(learner):
    check_learner(learner.kind)


@attrs.frozen(kw_only=True)
class Sound(Learner):
    """Has state, randomness and a probe, all by the rules. Each subclass breaks one."""

    requires = Differentiable
    rate: float = setting(0.05, above=0, help="Step size.")

    def initial_state(self, run):
        return {"velocity": np.zeros_like(run.weights)}

    def velocity(self, run):
        return run.state["velocity"]

    def noise(self, run):
        return run.rng.normal()

    def error(self, y, prediction):
        return y - prediction

    def update(self, run):
        x, y = run.sample()
        prediction, H = run.model.linearize(run.weights, x)
        velocity = self.velocity(run)
        velocity *= 0.5
        velocity += self.error(y, prediction) @ H + 0.01 * self.noise(run)
        run.weights += self.rate * velocity

    def probes(self, run):
        yield Probe("dice", lambda: run.probe_rng().normal())


class WritesToTargets(Sound):
    def error(self, y, prediction):
        y -= prediction
        return y


class RescalesInputsBeforehand(Sound):
    def prepare(self, model, data):
        data.train.inputs[:] /= 2
        return self


class RebindsTheWeights(Sound):
    def update(self, run):
        weights = run.weights
        weights = weights + 1


class Overflows(Sound):
    def noise(self, run):
        return np.inf


class Ruins(Sound):
    def update(self, run):
        run.weights += 100


class DrawsElsewhere(Sound):
    def noise(self, run):
        return np.random.default_rng().normal()


class RemembersEarlierRuns(Sound):
    def velocity(self, run):
        return REMEMBERED.setdefault(("earlier", run.weights.size), np.zeros_like(run.weights))


class ForgetsBetweenSpans(Sound):
    def advance(self, run, span):
        run.state["velocity"] = 0
        return super().advance(run, span)


class AdvancesByAnotherRule(Sound):
    def advance(self, run, span):
        return Sound(rate=self.rate * 1.001).advance(run, span)


class CountsInUpdate(Sound):
    def update(self, run):
        super().update(run)
        run.step += 1


class DoesNotCount(Sound):
    def advance(self, run, span):
        self.update(run)
        return []


class ReturnsMeanLosses(Sound):
    def advance(self, run, span):
        return np.divide(super().advance(run, span), len(run.data.train))


class ReturnsNoLosses(Sound):
    def advance(self, run, span):
        super().advance(run, span)
        return []


class OverrunsTheTarget(Sound):
    def advance(self, run, span):
        return super().advance(run, attrs.evolve(span, loss_target=-np.inf))


class RoundsWhenScored(Sound):
    def advance(self, run, span):
        run.weights *= 1 + 1e-15 * span.wants_losses
        return super().advance(run, span)


class ProbeDraws(Sound):
    def probes(self, run):
        yield Probe("dice", run.rng.normal)


class ProbeWrites(Sound):
    def probes(self, run):
        velocity = run.state["velocity"]
        yield Probe("speed", lambda: np.abs(velocity, out=velocity))


class HidesStateInTheCache(Sound):
    def velocity(self, run):
        return run.cached("velocity", lambda: np.zeros_like(run.weights))


class HidesStateOnTheRun(Sound):
    def noise(self, run):
        if not hasattr(run, "dice"):
            run.dice = np.random.default_rng(run.scenario.seed)
        return run.dice.normal()


class HidesStateInAGlobal(Sound):
    def velocity(self, run):
        if run.step == 0:
            REMEMBERED["velocity"] = np.zeros_like(run.weights)
        return REMEMBERED["velocity"]


class FollowsTheLimit(Sound):
    def noise(self, run):
        return run.step / run.last_step


class FailsOnClassesOnly(Sound):
    def noise(self, run):
        return np.random.default_rng().normal() * run.data.schema.is_classification


FAULTS = {
    WritesToTargets: "writes to the data.*copy them",
    RescalesInputsBeforehand: "writes to the data",
    RebindsTheWeights: "did not move.*Assign to run.weights",
    Overflows: "'weights' is not finite",
    Ruins: "diverged: the loss rose",
    DrawsElsewhere: "one seed differ.*run.rng",
    RemembersEarlierRuns: "one seed differ.*its module",
    FailsOnClassesOnly: "one seed differ",
    ForgetsBetweenSpans: "other spans changes the state 'weights'.*once per call",
    AdvancesByAnotherRule: r"advance\(\) and update\(\) disagree on the state 'weights'",
    CountsInUpdate: "miscounted.*leave run.step alone",
    DoesNotCount: "miscounted.*add them to run.step",
    ReturnsMeanLosses: r"(?s)epoch losses.*return run.loss\(\)",
    ReturnsNoLosses: r"epoch losses \[\]",
    OverrunsTheTarget: "loss target was met.*span.loss_target",
    RoundsWhenScored: "Asking for epoch losses changes",
    ProbeDraws: "Reading the probes.*probe_rng",
    ProbeWrites: "Reading the probes",
    HidesStateInTheCache: "resumed from its checkpoint.*run.state",
    HidesStateOnTheRun: "resumed from its checkpoint",
    HidesStateInAGlobal: "resumed from its checkpoint",
    FollowsTheLimit: r"resumed from its checkpoint.*limit in \[stop\]",
}


@pytest.mark.parametrize("faulty", FAULTS, ids=lambda cls: cls.kind)
def test_each_fault_is_named(faulty):
    with pytest.raises(AssertionError, match=FAULTS[faulty]):
        check_learner(faulty())


def test_the_learner_that_they_break_is_sound():
    check_learner(Sound)


def test_advance_may_round_differently_from_update():
    class Reordered(Sound):
        def advance(self, run, span):
            return Sound(rate=self.rate * (1 + 1e-14)).advance(run, span)

    check_learner(Reordered())


def test_more_steps_reach_a_late_fault():
    class Late(Sound):
        def noise(self, run):
            return np.random.default_rng().normal() * (run.step > 150)

    check_learner(Late(), Linear())
    with pytest.raises(AssertionError, match="one seed"):
        check_learner(Late(), Linear(), steps=160)


def test_it_takes_the_model_that_a_learner_requires_even_if_not_installed():
    class Constant(Model):
        def initial_weights(self, rng):
            return rng.normal(size=self.schema.output_size)

        def predict(self, weights, inputs):
            return np.tile(weights, (len(inputs), 1))

    class Mean(Learner):
        requires = Constant

        def update(self, run):
            run.weights += (run.sample()[1] - run.weights) / (run.step + 1)

    check_learner(Mean())


def test_a_learner_that_refuses_the_default_data_can_be_given_other():
    class Wide(Sound):
        def prepare(self, model, data):
            if data.schema.input_size < 5:
                raise InputError("It needs five inputs.")
            return self

    with pytest.raises(InputError, match=r"(?s)Pass a model and a dataset.*needs five inputs"):
        check_learner(Wide())
    X = np.random.default_rng(0).normal(size=(9, 5))
    check_learner(Wide(), dataset=Arrays(inputs=X, targets=X.sum(axis=1)))


def test_a_crash_says_what_was_running():
    class Undeclared(Learner):
        def update(self, run):
            run.model.machine(run.weights)

    with pytest.raises(AttributeError, match=r"(?s)machine.*running .*Undeclared\(\) on Resnet"):
        check_learner(Undeclared())


def test_a_class_that_no_scenario_could_name_is_refused():
    class Undecorated(Sound):
        decay: float = setting(0.5, help="Forgotten by attrs.")

    with pytest.raises(InputError, match=r"needs the decorator @attrs\.frozen"):
        check_learner(Undecorated())
    with pytest.raises(InputError, match="not a Learner"):
        check_learner(Linear())
