import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import hinfsim
from hinfsim import Differentiable, Learner, setting
from hinfsim.estimators import GaussianRBM, HInfClassifier, HInfRegressor
from hinfsim_rbm import Cd
from hinfsim_resnet import LocalEhhf, Resnet

rng = np.random.default_rng(0)
X = rng.normal(size=(240, 3)) * [1, 10, 100] + 5
y = 50 * np.sin(X[:, 0] - 5) + X[:, 1] + 1000
IRIS = load_iris(as_frame=True)
SPECIES = IRIS.target_names[IRIS.target]
SMALL = [HInfRegressor(width=4, epochs=10), HInfClassifier(width=4, epochs=10), GaussianRBM(6)]


@attrs.frozen(kw_only=True)
class Shaky(Learner):
    """Not installed. It draws random numbers, and raises an error at a large input."""

    requires = Differentiable
    rate: float = setting(0.5, above=0, help="Step size.")

    def update(self, run):
        x, target = run.sample()
        prediction, H = run.model.linearize(run.weights, x)
        rate = self.rate * run.rng.uniform(0.9, 1.1)
        run.weights += rate * (target - prediction) @ H / (1 + (H * H).sum())
        if x.max() > 1e6:
            raise KeyboardInterrupt


def bits(estimator):
    run = estimator.run_
    state = {name: array.tobytes() for name, array in run.state.items()}
    return state, run.step, run.rng.bit_generator.state, list(estimator.loss_curve_)


def learners_of(model):
    learners = hinfsim.installed().of_role("learner")
    return [cls.kind for cls in learners if isinstance(model, cls.requires)]


@pytest.mark.parametrize("estimator", SMALL, ids=lambda e: type(e).__name__)
def test_scikit_learns_checks_pass_with_no_exemptions(estimator, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or one check is skipped.
    results = estimator_checks.check_estimator(estimator)
    assert {result["status"] for result in results} == {"passed"}
    estimator_checks.check_dataframe_column_names_consistency("estimator", estimator)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_fit_is_the_run_with_the_same_settings(early_stopping):
    options = {"epochs": 12, "patience": 2, "early_stopping": early_stopping}
    estimator = HInfRegressor(width=4, random_state=7, **options).fit(X, y)
    scenario = hinfsim.Scenario(
        dataset=hinfsim.Arrays(inputs=X, targets=y),
        model=Resnet(width=4),
        stop=hinfsim.Stop(epochs=12, patience=2 if early_stopping else None),
        seed=7,
    )
    result = hinfsim.run(scenario)
    assert estimator.run_.learner.kind == Resnet.default_learner
    np.testing.assert_array_equal(estimator.predict(X), result.predict(X))
    assert estimator.loss_curve_ == result.trace["loss"]["value"][1:].tolist()
    assert estimator.best_epoch_ == result.summary.get("best_epoch")


@pytest.mark.parametrize("kind", learners_of(Resnet()))
def test_any_learner_of_networks_fits_and_goes_on(kind):
    estimator = HInfRegressor(width=6, learner=kind).fit(X, y).partial_fit(X[:1], y[:1])
    assert estimator.score(X, y) > 0.8


@pytest.mark.parametrize("kind", learners_of(hinfsim.installed().find("model", "gb-rbm")()))
def test_any_learner_of_rbms_fits_and_goes_on(kind):
    rbm = GaussianRBM(8, learner=kind).fit(IRIS.data).partial_fit(IRIS.data[:40])
    assert (
        np.square(rbm.reconstruct(IRIS.data) - IRIS.data).mean(axis=None) < IRIS.data.var().mean()
    )


def test_a_learner_may_be_a_kind_a_table_an_instance_or_nested_parameters():
    estimators = [
        HInfRegressor(learner={"kind": "l-ehhf", "gamma": 9}),
        HInfRegressor(learner=LocalEhhf(gamma=9)),
        HInfRegressor(learner=LocalEhhf).set_params(learner__gamma=9),
        HInfRegressor().set_params(learner__gamma=9, learner="l-ehhf"),
    ]
    for estimator in estimators:
        assert estimator.get_params()["learner__gamma"] == 9
        fitted = clone(estimator).set_params(**estimator.get_params()).partial_fit(X, y)
        assert (fitted.run_.learner.kind, fitted.run_.learner.gamma) == ("l-ehhf", 9)


def test_a_nested_setting_is_never_hidden_by_its_shortcut():
    estimator = HInfRegressor(width=8).set_params(model__width=3, model__slope=1)
    model = estimator.partial_fit(X, y).run_.model
    assert (model.width, model.slope) == (3, 1)
    for rbm, rows in [(GaussianRBM(), 32), (GaussianRBM(learner=Cd(batch_size=5)), 5)]:
        assert rbm.partial_fit(X).run_.rows_per_step == rows


def test_a_search_tunes_an_uninstalled_learner_inside_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), HInfRegressor(learner=Shaky(), epochs=3))
    search = GridSearchCV(pipeline, {"hinfregressor__learner__rate": [1e-6, 0.5]}, cv=2).fit(X, y)
    assert search.best_estimator_[-1].run_.learner == Shaky(rate=0.5)
    assert pipeline[-1].learner == Shaky()


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"learner": "l-ehff"}, "learner.kind.*Did you mean l-eh"),
        ({"learner": "l-ehhf", "learner__gama": 2}, "learner.gama.*Did you mean gamma"),
        ({"learner": "cd"}, "cannot train the model resnet"),
        ({"learner": Resnet()}, "not a known learner"),
        ({"depth": 4}, "model.depth = 4.*odd"),
        ({"model": "linear", "width": 3}, "width is not a setting of linear"),
        ({"epochs": -1}, "epochs = -1"),
        ({"learner": {"kind": "sgd", "rate": 100}}, "sgd diverged"),
    ],
)
def test_a_failed_fit_names_its_cause_and_keeps_the_earlier_one(params, cause):
    estimator = HInfRegressor(epochs=1).fit(X, y)
    before = estimator.predict(X)
    with pytest.raises(ValueError, match=cause):
        estimator.set_params(**params).fit(X[:, :2], y)
    np.testing.assert_array_equal(estimator.predict(X), before)


def test_early_stopping_does_not_freeze_a_later_stream():
    noise = np.random.default_rng(1).normal(size=len(X))
    estimator = HInfRegressor(learner="l-ehhf", epochs=500, early_stopping=True, patience=3)
    estimator.fit(X, noise)
    assert len(estimator.loss_curve_) == estimator.best_epoch_ + 3 < 100
    assert estimator.partial_fit(X, noise + 5).predict(X).mean() > 1


@settings(max_examples=15)
@given(st.sets(st.integers(1, len(X) - 1), max_size=8))
def test_a_stream_cut_anywhere_ends_at_the_ridge_solution(cuts):
    learner = LocalEhhf(gamma=np.inf, epsilon0=0.01)
    estimator = HInfRegressor(model="linear", learner=learner, standardize=False)
    for rows in np.split(np.arange(len(X)), sorted(cuts)):
        estimator.partial_fit(X[rows], y[rows])
    with_ones = np.column_stack([np.ones(len(X)), X])
    ridge = Ridge(alpha=100, fit_intercept=False).fit(with_ones, y)
    np.testing.assert_allclose(estimator.predict(X), ridge.predict(with_ones), rtol=1e-8)


def test_the_first_call_fixes_the_scaling():
    estimator = HInfRegressor().partial_fit(X[:50], y[:50]).partial_fit(2 * X, 2 * y)
    schema = estimator.run_.model.schema
    np.testing.assert_allclose(schema.inputs.scale, X[:50].std(axis=0))
    np.testing.assert_allclose(schema.targets.offset, y[:50].mean())


@pytest.mark.parametrize(
    ("learner", "inputs", "targets", "error"),
    [
        (None, X[:2, :2], y[:2], "2 features"),
        (None, X[:2] * np.nan, y[:2], "NaN"),
        (None, X[:2], [1, np.inf], "infinity"),
        (None, X[:2], y[:3], "2 rows of inputs and 3"),
        (None, X[:2], X[:2], "3 columns where 1"),
        (None, X[:0], y[:0], "0 sample"),
        (None, X[:2], ["a", "b"], "could not convert"),
        (None, X[:3], [0, 1e300, 0], "diverged.*no longer finite"),
        ("sgd", X[:8] * 30, y[:8], "diverged: the loss rose"),
        (Shaky(), X[:9] * np.logspace(0, 9, 9)[:, None], y[:9], None),
    ],
)
def test_a_refused_or_diverging_call_changes_nothing(learner, inputs, targets, error):
    model = "linear" if learner == "sgd" else None
    troubled, spared = (HInfRegressor(model=model, learner=learner).partial_fit(X, y) for _ in "ab")
    with pytest.raises(ValueError if error else KeyboardInterrupt, match=error):
        troubled.partial_fit(inputs, targets)
    assert bits(troubled) == bits(spared)
    assert bits(troubled.partial_fit(X, y)) == bits(spared.partial_fit(X, y))


def test_a_refused_first_call_leaves_it_unfitted():
    classifier = HInfClassifier()
    with pytest.raises(ValueError, match="needs `classes`"):
        classifier.partial_fit(IRIS.data, SPECIES)
    with pytest.raises(ValueError, match="virginica"):
        classifier.partial_fit(IRIS.data, SPECIES, classes=["setosa", "versicolor"])
    assert vars(classifier) == vars(HInfClassifier())
    with pytest.raises(NotFittedError):
        classifier.predict(IRIS.data)


@pytest.mark.parametrize("kind", learners_of(Resnet()))
def test_a_stream_that_drifts_far_is_not_taken_for_divergence(kind):
    estimator, inputs = HInfRegressor(width=4, learner=kind), (X - 5) / [1, 10, 100]
    targets = inputs[:, 0] * np.repeat([0, 0.01, 3], 80)
    for i in range(len(X)):
        estimator.partial_fit(inputs[i : i + 1], targets[i : i + 1])
    assert estimator.run_.step == len(X)


def test_a_classifier_learns_labels_that_its_first_batch_lacked():
    classifier = HInfClassifier(width=8, standardize=False)
    classifier.partial_fit(IRIS.data[:5], SPECIES[:5], classes=IRIS.target_names[::-1])
    for _ in range(10):
        classifier.partial_fit(IRIS.data, SPECIES, classes=IRIS.target_names)
    assert classifier.score(IRIS.data, SPECIES) > 0.9
    likeliest = classifier.classes_[classifier.predict_proba(IRIS.data).argmax(axis=1)]
    np.testing.assert_array_equal(likeliest, classifier.predict(IRIS.data))
    with pytest.raises(ValueError, match=r"setossa.*Did you mean setosa"):
        classifier.partial_fit(IRIS.data[:1], ["setossa"])
    with pytest.raises(ValueError, match="differs from the first call's"):
        classifier.partial_fit(IRIS.data[:1], SPECIES[:1], classes=["setosa"])


@pytest.mark.parametrize("estimator", SMALL, ids=lambda e: type(e).__name__)
def test_a_pickle_carries_the_state_on_and_not_the_rows(estimator):
    many = np.random.default_rng(1).normal(size=(3000, 3))
    labels = many.argmax(axis=1)
    original = clone(estimator).set_params(epochs=1).fit(many, labels)
    pickled = pickle.dumps(original)
    assert len(pickled) < len(pickle.dumps(clone(original).fit(many[:30], labels[:30]))) + 1000
    copy = pickle.loads(pickled)
    assert bits(copy.partial_fit(many, labels)) == bits(original.partial_fit(many, labels))


def test_a_frame_gives_what_its_array_gives_and_its_columns_are_checked():
    frame = pd.DataFrame(X, columns=list("abc")).astype({"b": "Float64"})
    Y = np.column_stack([y, -y])
    from_frame = HInfRegressor(width=4, epochs=1).fit(frame, pd.DataFrame(Y))
    from_array = HInfRegressor(width=4, epochs=1).fit(X, Y)
    np.testing.assert_allclose(from_frame.predict(frame), from_array.predict(X))
    with pytest.raises(ValueError, match="same order"):
        from_frame.partial_fit(frame[list("cba")], Y)


def test_many_rows_are_predicted_as_few_are():
    estimator = HInfRegressor(width=4, epochs=1).fit(X, y)
    many = estimator.predict(np.tile(X, (1000, 1)))
    np.testing.assert_allclose(many, np.tile(estimator.predict(X), 1000), rtol=1e-12)


def test_the_rbms_features_classify_digits():
    digits, labels = load_digits(return_X_y=True)
    pipeline = make_pipeline(GaussianRBM(), LogisticRegression(max_iter=300))
    assert pipeline.fit(digits[:1200], labels[:1200]).score(digits[1200:], labels[1200:]) > 0.87
    assert pipeline[0].components_.shape == (64, 64)


def test_the_rbm_is_a_density_in_the_datas_units():
    data = 100 + 20 * np.random.default_rng(1).normal(size=(500, 1))
    rbm = GaussianRBM(3).fit(data)
    grid = np.linspace(-100, 300, 2001)
    assert np.trapezoid(np.exp(rbm.score_samples(grid[:, None])), grid) == pytest.approx(1, 1e-4)
    assert rbm.score(data) == pytest.approx(norm(100, 20).logpdf(data).mean(), abs=0.05)
    drawn = rbm.sample(2000, random_state=0)
    assert (drawn.mean(), drawn.std()) == pytest.approx((100, 20), abs=3)


def test_the_rbm_names_its_features():
    features = GaussianRBM(2).set_output(transform="pandas").fit_transform(IRIS.data)
    assert list(features) == ["gaussianrbm0", "gaussianrbm1"]
