"""What stands between the browser and gunicorn: a relay that sees and breaks streams, or nginx."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qs

from ..support.forwarder import Forwarder, shut
from ..support.nginx import nginx
from ..support.system import free_port


class Relay(Forwarder):
    """Knows which connections are streams. `cursors` has the cursor of each that was asked for."""

    def __init__(self, target):
        self.cursors = []
        self.streams = set()
        self.refusing = False
        super().__init__(target)

    def stall(self):
        """The open streams stay open, and deliver nothing more."""
        self.freeze(list(self.streams))

    def cut(self):
        """Break the open streams, and refuse new ones until `mend`."""
        self.refusing = True
        shut(*self.streams)

    def mend(self):
        self.refusing = False

    def end_with(self, frame):
        """End the open streams as the server would, after one more chunk."""
        for client in list(self.streams):
            client.sendall(b"%x\r\n%s\r\n0\r\n\r\n" % (len(frame), frame))
            shut(client)

    def passes(self, client, data):
        if found := re.match(rb"GET \S*/subscribe\??(\S*)", data):
            self.cursors += parse_qs(found[1].decode()).get("last_event_id", [None])
            if self.refusing:
                return False
            self.streams.add(client)
        return True

    def left(self, client):
        self.streams.discard(client)


@contextmanager
def plain_nginx(folder, upstream):
    """Yield the port of an nginx with no settings for streams. Its statuses go to access.log."""
    port = free_port()
    site = (
        "log_format short '$status $request_uri';\n"
        f"server {{ listen 127.0.0.1:{port}; access_log {folder}/access.log short;\n"
        f"location / {{ proxy_pass http://127.0.0.1:{upstream}; }} }}"
    )
    with nginx(site, port):
        yield port
