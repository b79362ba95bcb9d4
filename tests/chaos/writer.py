"""One writer process, which runs until its standard input closes."""

import itertools
import json
import random
import select
import signal
import sys
import time

import sqlalchemy as sa

from ..support.host import Host
from ..support.internals import remove_ordering_lock
from .calls import make, with_its_landing
from .features import add_features
from .journal import note
from .workload import Workload

# These ask it to die at the worst moments, with the same last line in the journal.
BEFORE_COMMIT, AFTER_COMMIT = signal.SIGUSR1, signal.SIGUSR2


def write(url, name, users, rate, journal, ordered):
    signal.pthread_sigmask(signal.SIG_BLOCK, [BEFORE_COMMIT, AFTER_COMMIT])
    host, chance = make_host(url, ordered), random.Random(name)
    workload = Workload(chance, users)
    print(flush=True)
    for number in itertools.count():
        if select.select([sys.stdin], [], [], 0)[0]:
            return
        began, transaction = time.time(), f"{name}-{number}"
        calls = []
        try:
            with host.app.app_context():
                for call in workload.transaction(transaction):
                    if made := make(host.notifier, call, chance):
                        calls.append(made)
                    time.sleep(chance.uniform(0, 0.005))  # the rest of the transaction's work
                finish(host, chance, journal, transaction, calls)
        except sa.exc.DBAPIError as error:
            note(journal, "failed", began, time.time(), str(error.orig))
            time.sleep(0.1)  # or it would spin while the database is down
        share = sum(call.sure_to_store for call in calls) / rate
        time.sleep(max(0, began + share - time.time()))


def make_host(url, ordered=True):
    # SQLite's waiters don't queue, so with many writers one can miss its default 5 seconds.
    patience = {"timeout": 60} if url.startswith("sqlite") else {}
    host = Host(url, engine={"pool_pre_ping": True, "connect_args": patience})
    add_features(host)
    if not ordered:
        remove_ordering_lock()
    return host


def finish(host, chance, journal, name, calls):
    session = host.db.session
    # If the commit's answer is lost, this row tells which way it went.
    session.add(host.Order(note=name))
    # Writers also wait for each other's rows, while holding none of our locks.
    session.get(host.Order, -chance.randint(1, 4)).note = name
    if chance.random() < 0.05:
        session.rollback()
        note(journal, "rolled back")
        return

    # It runs after the package's own listener, which has taken the locks, and before the COMMIT.
    # So these times are in the order of each user's commits, at the cost of no further lock.
    @sa.event.listens_for(session.connection(), "commit")
    def note_the_attempt(connection):
        made = [with_its_landing(connection, call) for call in calls]
        note(journal, "committing", name, time.time(), made)
        die_if_asked(BEFORE_COMMIT)

    session.commit()
    die_if_asked(AFTER_COMMIT)
    note(journal, "committed", name)


def die_if_asked(moment):
    if moment in signal.sigpending():
        signal.raise_signal(signal.SIGKILL)


if __name__ == "__main__":
    write(**json.loads(sys.argv[1]))
