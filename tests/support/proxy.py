"""A TCP proxy on loopback whose connections can go half-open."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, host, port):
        self._target = (host, port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.forwards_new = True
        self.accepted = 0
        self._sockets = []
        self._frozen = set()

    def __enter__(self):
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()
        return self

    def __exit__(self, *error):
        _close(self._listener)
        self._accepting.join()  # it may be adding a last connection
        for end in self._sockets:
            _close(end)

    def freeze(self):
        """Every connection so far stays open, and never carries another byte."""
        self._frozen.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._sockets.append(client)
                self.accepted += 1
                if self.forwards_new:
                    self._connect(client)

    def _connect(self, client):
        try:
            server = socket.create_connection(self._target)
        except OSError:
            client.shutdown(socket.SHUT_RDWR)
            return
        self._sockets.append(server)
        for ends in ((client, server), (server, client)):
            ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, destination):
        with suppress(OSError):
            while (data := source.recv(65536)) and source not in self._frozen:
                destination.sendall(data)
        if source not in self._frozen:
            with suppress(OSError):
                destination.shutdown(socket.SHUT_RDWR)


def _close(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
