"""A mistake gets one clear message, exit status 2, and nothing written."""

import tomllib
from pathlib import Path

import attrs
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hinfsim
from hinfsim.storage import document
from hinfsim.support.settings import settings_of
from tests.support import assert_same_run, cli, toy, toy_file
from tests.toys import Line, Noisy, Plane

shares_a_folder = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200
)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("learner.rat=1", "learner.rat is not a setting of noisy. Did you mean rate?"),
        ("learner.rate=-1", "learner.rate = -1 is not allowed; it must be a number above 0."),
        ("learner.rate=nan", "learner.rate = nan is not allowed"),
        ("learner.rate=inf", "learner.rate = inf is not allowed"),
        ("learner.rate=true", "learner.rate = true is not allowed"),
        ('learner.rate="1"', 'learner.rate = "1" is not allowed'),
        ("learner.kind=nosy", 'learner.kind = "nosy" is not a known learner. Did you mean noisy?'),
        ("learner=noisy", 'Did you mean learner.kind = "noisy"?'),
        ("learner.kind=cd", 'learner.kind = "cd" cannot train the model line'),
        ("dataset.rows=2.5", "it must be a whole number at least 1 and at most 1000."),
        ("dataset.test_fraction=0.99", "dataset.test_fraction = 0.99 leaves none of the 20 rows"),
        ("model.schema=1", "model.schema is not a setting of line"),
        ("epochs=3", "epochs is not a key of a scenario. Did you mean stop.epochs?"),
        ("trace.every=3", "Did you mean observers.trace?"),
        ("stop.seed=3", "stop.seed belongs at the top"),
        ("learner.gamma=3", "learner.gamma is not a setting of noisy, but of "),
        ("sweep.model.depth=[3]", "sweep.model belongs under [sweep.grid]"),
        ("stop={}", "stop.epochs is missing"),
        ("stop.epoch=3", "stop.epoch is not a setting of [stop]. Did you mean epochs?"),
        ("observers.trac=false", "observers.trac is not a known observer. Did you mean trace?"),
        ("observers.trace.every.wieghts=3", "every.wieghts is not a probe"),
        ("observers.trace.every.loss=0", 'a whole number at least 1, or "epoch" or false'),
        ("observers.trace.layers=[3]", "observers.trace.layers = [3] must name layers"),
        ("seed=-1", "seed = -1 is not allowed"),
        ("format=2", "has format 2"),
        ("plugins=['absent.py']", "absent.py: No such file"),
        ("start_from=nowhere", "nowhere holds no checkpoint"),
        ("stop.epochs=1_000_000_000_000", "the trace would need"),
    ],
)
def test_a_mistake_is_named(override, message):
    result = cli("run", toy_file(), "--set", override)
    assert result.exit_code == 2
    assert result.stderr.startswith("toy.toml: ")
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["toy.toml"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed = 0\n[model\n", "line 2"),
        (b'seed = 0\n\npath = "C:\\Users\\me"', "'single quotes'"),
        ("seed = 0\n# é".encode("latin-1"), "Line 2 is not UTF-8"),
        ("seed = 0".encode("utf-16"), "Save the file as UTF-8"),
        (b"a = 1\nrate = 0,25\nb = 2", "Line 2: rate = 0,25\nWrite a decimal point"),
        (b"kind = resnet", 'Text needs "quotes"'),
        (b"shuffle = True", "lower case"),
        (b"area,price\n50,210", "Data goes in a file"),
        (b"#" * 1_000_001, "at most 1,000,000 bytes"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b"a" + b".a" * 100 + b" = 1", "nested at most 16"),
    ],
    ids=range(11),
)
def test_an_unreadable_file_is_explained(content, message):
    Path("bad.toml").write_bytes(content)
    result = cli("check", "bad.toml")
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_saved_on_windows_means_the_same(ending):
    text = Path(toy_file()).read_text()
    Path("windows.toml").write_bytes(text.replace("\n", ending).encode("utf-8-sig"))
    assert hinfsim.check("windows.toml") == hinfsim.check("toy.toml")


def test_paths_start_from_the_file_but_those_of_set_from_here(tmp_path):
    Path("sub").mkdir()
    Path("sub/s.toml").write_text('[dataset]\npath = "a.npy"\n[sweep.grid]\n"dataset.path" = ["b"]')
    table = document.overridden(document.read(Path("sub/s.toml")), {"dataset.test_path": "c"})
    assert table["dataset"] == {"path": f"{tmp_path}/sub/a.npy", "test_path": f"{tmp_path}/c"}
    assert table["sweep"]["grid"]["dataset.path"] == [f"{tmp_path}/sub/b"]


def test_check_prints_a_scenario_with_every_default():
    printed = cli("check", toy_file()).stdout
    assert tomllib.loads(printed)["observers"]["checkpoint"] == {"seconds": 60.0}
    Path("again.toml").write_text(printed)
    assert cli("check", "again.toml").stdout == printed


def test_settings_without_a_kind_go_to_the_models_default_learner():
    table = hinfsim.check("letters", overrides={"learner": {"memory": 500}})
    assert (table["learner"]["kind"], table["learner"]["memory"]) == ("auto-ehf", 500)


def test_the_stored_scenario_repeats_the_run():
    hinfsim.run(toy(), "first")
    hinfsim.run("first/scenario.toml", "second")
    assert_same_run("first", "second")


def test_a_folder_that_holds_a_run_is_never_overwritten():
    hinfsim.run(toy(), "out")
    before = Path("out/trace.h5").read_bytes()
    result = cli("run", toy_file({"seed": 1}), "--out", "out")
    assert (result.exit_code, Path("out/trace.h5").read_bytes()) == (2, before)
    assert "hinfsim resume out" in result.stderr


def test_a_users_own_scenario_file_is_not_taken_for_a_run():
    text = Path(toy_file(path="scenario.toml")).read_text()
    assert "might overwrite" in cli("run", "scenario.toml", "--out", ".").stderr
    assert "not a run folder" in cli("resume", ".").stderr
    assert Path("scenario.toml").read_text() == text


def test_control_characters_reach_the_terminal_as_text():
    result = cli("run", toy_file({"learner.kind": "\x1b[2J[bold]"}), "--set", '"\\u001b]0;x"=1')
    assert result.exit_code == 2
    assert "\x1b" not in result.output


leaves = (
    st.booleans()
    | st.integers(-3, 12)
    | st.sampled_from([10**9, 2**63, 10**400])
    | st.floats()
    | st.dates()
    | st.text(max_size=5)
    | st.sampled_from(["epoch", "linear", "resnet", "sgd", "cd", "gb-rbm", "letters", "table"])
)
values = leaves | st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["kind", "start", "loss", "npy_path", ""]), inner)
    ),
    max_leaves=5,
)


def keys_of(table):
    keys = ["seed", "threads", "format", "plugins", "start_from", "stop", "observers", "sweep"]
    keys += ["sweep.trials", "sweep.grid", "sweep.grid.seed", "sweep.cases.a", "sweep.cases"]
    keys += ["sweep.grid.learner", "observers.trace", "observers.trace.every.loss"]
    keys += [f"stop.{field.name}" for field in settings_of(hinfsim.Stop)]
    for role in ("dataset", "model", "learner"):
        cls = hinfsim.installed().find(role, table[role]["kind"])
        keys += [role, f"{role}.kind", *(f"{role}.{field.name}" for field in settings_of(cls))]
    return keys


BASES = [
    {
        "dataset": dataset,
        "model": {"kind": model},
        "learner": {"kind": learner},
        "stop": {"steps": 3},
    }
    for dataset, model, learners in [
        ({"kind": "letters"}, "resnet", ["l-ehhf", "l-ehf", "adam"]),
        (
            {"kind": "clusters", "features": 4, "centres": 2, "copies": 3},
            "gb-rbm",
            ["cd", "aux-ml"],
        ),
    ]
    for learner in learners
]


@shares_a_folder
@given(st.data(), st.sampled_from(BASES), values)
def test_any_value_is_refused_cleanly_or_stored_faithfully(data, base, value):
    key = data.draw(st.sampled_from(keys_of(base)))
    try:
        table = hinfsim.check(base, overrides={key: value})
    except hinfsim.InputError:
        return
    stored = tomllib.loads(document.dumps(table))
    if "sweep" not in table:
        registry = hinfsim.installed()
        scenarios = [hinfsim.Scenario.from_table(t, registry) for t in (table, stored)]
        assert scenarios[0] == scenarios[1]
        brief = attrs.evolve(scenarios[1], stop=attrs.evolve(scenarios[1].stop, steps=2))
        assert hinfsim.run(brief).status in ("finished", "converged", "diverged")


@shares_a_folder
@given(st.text(max_size=20) | st.text('stop.ech=1 "[]{}\n,', max_size=20))
def test_any_text_after_set_is_taken_or_refused_cleanly(text):
    assert cli("check", toy_file(), "--set", text).exit_code in (0, 2)


@shares_a_folder
@given(st.integers(0, 300), st.integers(0, 10), st.binary(max_size=4))
def test_any_edit_of_a_scenario_is_taken_or_refused_cleanly(start, length, insert):
    text = Path(toy_file()).read_bytes()
    Path("edited.toml").write_bytes(text[:start] + insert + text[start + length :])
    assert cli("check", "edited.toml").exit_code in (0, 2)


def test_an_object_may_stand_for_its_table():
    objects = {
        "dataset": Plane(),
        "model": Line(),
        "learner": Noisy(),
        "stop": hinfsim.Stop(epochs=3),
    }
    expected = hinfsim.run(toy({"learner.rate": 0.02, "stop.epochs": 3})).weights
    in_a_dict = hinfsim.run(objects, overrides={"learner.rate": 0.02})
    in_overrides = hinfsim.run(
        "letters", overrides=objects | {"learner": Noisy(rate=0.02), "observers": {}}
    )
    assert list(in_a_dict.weights) == list(in_overrides.weights) == list(expected)
    with pytest.raises(hinfsim.InputError, match="is a Noisy object, and here it must be a table"):
        hinfsim.check(objects, overrides={"sweep.grid": {"learner": [Noisy()]}})
