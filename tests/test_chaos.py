import pytest

from .chaos.audit import MUST_BE_ZERO
from .chaos.databases import DATABASES
from .chaos.faults import ON_EVERY_DATABASE
from .chaos.run import run
from .chaos.site import Load

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]  # it starts some fifty processes

IMPATIENT = {"listener answer": 3, "listener ping": 0.5}
EXERCISED = [
    "in groups",
    "scheduled",
    "cancelled in time",
    "taken back",
    "repeats",
    "scheduled, in groups",
    "announced",
    "muted",
    "watchers at the end",
    "updated",
    "archived",
    "snoozed",
    "waits that users chose",
    "rollbacks",
    "commits undone by a restore",
    "stayed unread, for the channel",
]


@pytest.mark.parametrize("kind", DATABASES)
def test_short_chaos_run_loses_nothing(kind):
    load = Load(users=8, writers=3, rate=100)  # which leaves the processor to what is starting
    struck, counts = run(kind, 2000, load, constants=IMPATIENT)
    assert {name: counts[name] for name in MUST_BE_ZERO} == dict.fromkeys(MUST_BE_ZERO, 0)
    assert counts["notifications"] >= 2000
    assert counts["delivered"] > counts["items at the end"] > 0
    assert [name for name in EXERCISED if not counts.get(name)] == []
    assert counts["commits with no answer"] > counts["of those, stored"] > 0
    assert set(struck) == {*ON_EVERY_DATABASE, *DATABASES[kind].faults}
