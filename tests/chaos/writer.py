"""One writer process. It runs until its standard input closes, then prints its record."""

import json
import random
import select
import sys
import time

from sqlalchemy.exc import DBAPIError

from ..support.host import Host
from ..support.internals import remove_ordering_lock


def write(url, users, seed, ordered):
    if not ordered:
        remove_ordering_lock()
    host, chance = Host(url, engine={"pool_pre_ping": True}), random.Random(seed)
    db, notifier = host.db, host.notifier
    acknowledged, failures, number = [], [], 0
    print(flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        began, sent = time.time(), []
        try:
            with host.app.app_context():
                for _ in range(chance.randint(1, 3)):
                    title = f"{seed}-{(number := number + 1)}"
                    recipients = chance.sample(range(users), chance.randint(1, 3))
                    notifier.notify_many(recipients, title)
                    sent += [(str(user), title) for user in recipients]
                    time.sleep(chance.uniform(0, 0.01))  # the rest of the transaction's work
                db.session.add(host.Order())
                # Writers also wait for each other's rows, while holding none of our locks.
                db.session.get(host.Order, -chance.randint(1, 4)).note = title
                if chance.random() < 0.1:
                    notifier.mark_all_read(chance.randrange(users))
                if chance.random() < 0.05:
                    db.session.rollback()
                    continue
                db.session.commit()
            acknowledged += sent
        except DBAPIError as error:
            failures.append((began, time.time(), str(error.orig)))
            time.sleep(0.05)
    json.dump({"acknowledged": acknowledged, "failures": failures}, sys.stdout)


if __name__ == "__main__":
    write(**json.loads(sys.argv[1]))
