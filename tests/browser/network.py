"""What stands between the browser and gunicorn: a relay that sees and breaks streams, or nginx."""

import re
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs

from ..support.nginx import nginx
from ..support.system import free_port


class Relay:
    """Forwards TCP to a port. `cursors` has the cursor of every stream that was asked for."""

    def __init__(self, target):
        self.target = target
        self.cursors = []
        self.streams = set()
        self.refusing = False
        self._stalled = set()
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def stall(self):
        """The open streams stay open, and deliver nothing more."""
        self._stalled |= self.streams

    def cut(self):
        """Break the open streams, and refuse new ones until `mend`."""
        self.refusing = True
        _shut(*self.streams)

    def mend(self):
        self.refusing = False

    def end_with(self, frame):
        """End the open streams as the server would, after one more chunk."""
        for client in list(self.streams):
            client.sendall(b"%x\r\n%s\r\n0\r\n\r\n" % (len(frame), frame))
            _shut(client)

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self._accepting.join()  # it may be adding a last connection
        _shut(*self._sockets)
        for each in self._sockets:
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets.append(client := self._listener.accept()[0])
                self._sockets.append(server := socket.socket())
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if server.connect_ex(("127.0.0.1", self.target)):
                    _shut(client)
                    continue
                for pump in (self._requests, self._replies):
                    threading.Thread(target=pump, args=(client, server), daemon=True).start()

    def _requests(self, client, server):
        with suppress(OSError):
            while data := client.recv(65536):
                if found := re.match(rb"GET \S*/subscribe\??(\S*)", data):
                    self.cursors += parse_qs(found[1].decode()).get("last_event_id", [None])
                    if self.refusing:
                        break
                    self.streams.add(client)
                server.sendall(data)
        self.streams.discard(client)
        _shut(client, server)

    def _replies(self, client, server):
        with suppress(OSError):
            while data := server.recv(65536):
                if client not in self._stalled:
                    client.sendall(data)
        _shut(client, server)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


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
