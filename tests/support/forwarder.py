"""Forwards TCP on loopback, and breaks connections in the ways that networks do."""

import socket
import threading
from contextlib import suppress


class Forwarder:
    """A connection is known by its client's socket. `target` may be changed at any time."""

    def __init__(self, target, host="127.0.0.1"):
        self.target, self._host = target, host
        self.forwards_new = True  # if not, a new connection is accepted and never answered
        self.clients = []
        self._servers = []
        self._frozen = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        shut(self._listener)
        self._listener.close()
        self._accepting.join()  # it may be adding a last connection
        for end in self.clients + self._servers:
            shut(end)
            end.close()

    def freeze(self, clients=None):
        """These connections, or all so far, stay open and never carry another byte."""
        self._frozen.update(self.clients if clients is None else clients)

    def passes(self, client, data):
        """For subclasses: sees what a client sends, and ends the connection by returning False."""
        return True

    def left(self, client):
        """For subclasses: this client has closed its connection, or lost it."""

    def _accept(self):
        with suppress(OSError):
            while True:
                self.clients.append(client := self._listener.accept()[0])
                if self.forwards_new:
                    self._connect(client)

    def _connect(self, client):
        self._servers.append(server := socket.socket())
        if server.connect_ex((self._host, self.target)):
            shut(client)
            return
        for source, destination in ((client, server), (server, client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            ends = (client, source, destination)
            threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, client, source, destination):
        with suppress(OSError):
            while data := source.recv(65536):
                if source is client and not self.passes(client, data):
                    break
                if client not in self._frozen:
                    destination.sendall(data)
        if source is client:
            self.left(client)
        if client not in self._frozen:
            shut(source, destination)


def shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
