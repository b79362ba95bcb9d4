"""Sends by Flask-Mail's settings. Connections are used again for as long as there is a backlog."""

from __future__ import annotations

import ipaddress
import os
import smtplib
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from flask import Flask

from ...errors import ConfigurationError
from ...settings import switch
from .message import literal
from .refusals import explained

TIMEOUT_SECONDS = 30.0
MESSAGES_PER_CONNECTION = 100


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    use_tls: bool
    use_ssl: bool
    username: str | None
    password: str | None = field(repr=False)
    max_emails: int
    is_suppressed: bool

    @classmethod
    def of(cls, app: Flask) -> MailServer:
        def read(name: str, parse: Callable[[Any], Any], default: object, expected: str) -> Any:
            value = app.config.get(name)
            try:
                return default if value in (None, "") else parse(value)
            except (TypeError, ValueError):
                raise ConfigurationError(f"{name} must be {expected}, not {value!r}.") from None

        server = cls(
            read("MAIL_SERVER", str, "127.0.0.1", "a host's name").strip(),
            read("MAIL_PORT", lambda value: range(65536).index(int(value)), 25, "a port's number"),
            read("MAIL_USE_TLS", switch, False, "true or false"),
            read("MAIL_USE_SSL", switch, False, "true or false"),
            read("MAIL_USERNAME", str, None, "text"),
            read("MAIL_PASSWORD", str, None, "text"),
            read("MAIL_MAX_EMAILS", int, 0, "a whole number") or MESSAGES_PER_CONNECTION,
            read("MAIL_SUPPRESS_SEND", switch, app.testing, "true or false"),
        )
        if server.use_tls and server.use_ssl:
            raise ConfigurationError(
                "MAIL_USE_TLS and MAIL_USE_SSL are both set.",
                fix="Keep MAIL_USE_TLS for port 587, or MAIL_USE_SSL for port 465.",
            )
        return server


@dataclass
class _Connection:
    server: MailServer
    smtp: smtplib.SMTP
    sent: int = 0
    pid: int = field(default_factory=os.getpid)


class Connections:
    """Any number of threads may use it. It has no lock, as it may predate gevent's patches."""

    def __init__(self) -> None:
        self._idle: list[_Connection] = []

    def send(self, server: MailServer, site: str, sender: str, to: str, source: bytes) -> None:
        connection = None
        try:
            connection = self._kept(server) or self._connect(server, site)
            connection.smtp.sendmail(sender, [to], source)
        except BaseException as error:
            if connection:
                connection.smtp.close()
            if isinstance(error, OSError):  # which all of smtplib's are
                raise explained(error, f"{server.host}:{server.port}", sender, to) from error
            raise
        connection.sent += 1
        if connection.sent < server.max_emails:
            self._idle.append(connection)
        else:
            _hang_up(connection)

    def close(self) -> None:
        while connection := self._take():
            _hang_up(connection)

    def _take(self) -> _Connection | None:
        with suppress(IndexError):
            while (connection := self._idle.pop()).pid != os.getpid():
                connection.smtp.close()  # which says nothing to the parent's server
            return connection
        return None

    def _kept(self, server: MailServer) -> _Connection | None:
        """One that still answers: a server may hang up after any message."""
        if connection := self._take():
            with suppress(OSError):
                if connection.server == server and connection.smtp.noop()[0] == 250:
                    return connection
            connection.smtp.close()
        return None

    def _connect(self, server: MailServer, site: str) -> _Connection:
        # Without a name to greet by, smtplib asks the DNS for ours, with no timeout.
        where = server.host, server.port, literal(site)
        if server.use_ssl:
            smtp: smtplib.SMTP = smtplib.SMTP_SSL(
                *where, timeout=TIMEOUT_SECONDS, context=self._tls
            )
        else:
            smtp = smtplib.SMTP(*where, timeout=TIMEOUT_SECONDS)
        try:
            if server.use_tls or _needs_starttls_to_log_in(server, smtp):
                smtp.starttls(context=self._tls)
            if server.username and server.password:
                smtp.login(server.username, server.password)
        except BaseException:
            smtp.close()
            raise
        return _Connection(server, smtp)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """smtplib's own default verifies nothing."""
        return ssl.create_default_context()


def _needs_starttls_to_log_in(server: MailServer, smtp: smtplib.SMTP) -> bool:
    """A password leaves this machine only over verified TLS."""
    if server.use_ssl or not (server.username and server.password) or _is_loopback(server.host):
        return False
    smtp.ehlo_or_helo_if_needed()
    if not smtp.has_extn("starttls"):
        raise ConfigurationError(
            f"{server.host}:{server.port} offers no STARTTLS, so the password was not sent.",
            fix="Use MAIL_PORT 587, or 465 with MAIL_USE_SSL. Name a local server 127.0.0.1.",
        )
    return True


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _hang_up(connection: _Connection) -> None:
    """It doesn't wait for the reply, as the runner's own thread may be calling."""
    with suppress(OSError):
        connection.smtp.putcmd("quit")
    connection.smtp.close()
