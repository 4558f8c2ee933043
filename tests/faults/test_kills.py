import pytest

from tests.faults.kills import SCENARIOS, campaign


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_killed_run_ends_as_if_unbroken(name, tmp_path):
    _, runs_compared = campaign(name, 3, tmp_path, seed=1)
    assert runs_compared >= 1
