"""What waits to go out on a channel.

``entries`` are written by the notifying commit, one for each call, recipient and channel. That
commit only inserts, so it can't conflict with a runner at any level of isolation. ``leases`` let
one runner at a time deliver a user's entries, and ``backlog`` reads what is due.
"""
