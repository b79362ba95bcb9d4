"""What can become of an item on a channel."""

WAITING = "waiting"
SENT = "sent"
READ_FIRST = "read_first"
REMOVED = "removed"
TURNED_OFF = "turned_off"
MUTED = "muted"
UNREACHABLE = "unreachable"
REFUSED = "refused"
GAVE_UP = "gave_up"

FINAL = (SENT, READ_FIRST, REMOVED, TURNED_OFF, MUTED, UNREACHABLE, REFUSED, GAVE_UP)
