import pytest

from .chaos.faults import DEPLOYMENTS
from .chaos.run import MUST_BE_ZERO, run

pytestmark = pytest.mark.long

IMPATIENT = {"listener answer": 3, "listener ping": 0.5}


@pytest.mark.parametrize("kind", DEPLOYMENTS)
def test_short_chaos_run_loses_nothing(kind):
    counts = run(kind, 2000, users=6, writers=3, constants=IMPATIENT)
    assert {name: counts[name] for name in MUST_BE_ZERO} == dict.fromkeys(MUST_BE_ZERO, 0)
    assert counts["delivered"] == 2 * counts["stored"] >= 4000
    assert set(counts["faults"]) == set(DEPLOYMENTS[kind].faults)
