"""A real SMTP server on loopback."""

import asyncio
import email
import email.policy
import ssl
from contextlib import contextmanager

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from .nginx import certificate
from .system import free_port

USERNAME, PASSWORD = "site", "a secret of the site's"


def tls_server(folder):
    """Returns a server's context, and the file by which a client can trust it."""
    paths = certificate(folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*paths)
    return context, str(paths[0])


class Mailbox:
    """`answers[command, address]` is what the server says in place of 250, or "hang"."""

    def __init__(self):
        self.answers = {}
        self.envelopes = []  # of all that reached DATA
        self.accepted = []
        self.logins = 0

    @property
    def messages(self):
        return [parse(envelope.content) for envelope in self.accepted]

    @property
    def recipients(self):
        return sorted(to for envelope in self.accepted for to in envelope.rcpt_tos)

    async def _answer(self, command, address):
        while (answer := self.answers.get((command, address))) == "hang":
            await asyncio.sleep(0.02)
        return answer

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return await self._answer("RCPT", address) or "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        if answer := await self._answer("DATA", envelope.rcpt_tos[0]):
            return answer
        self.accepted.append(envelope)
        self.last_connection = server
        return "250 OK"

    def authenticate(self, server, session, envelope, mechanism, given):
        self.logins += 1
        is_right = (given.login, given.password) == (USERNAME.encode(), PASSWORD.encode())
        return AuthResult(success=is_right, handled=False)


def parse(raw):
    return email.message_from_bytes(raw, policy=email.policy.default)


@contextmanager
def smtp_server(starttls=None, ssl_context=None, login=False):
    """With `starttls`, a context, it insists on that and on a login.

    With `login`, it takes one in clear.
    """
    mailbox, port = Mailbox(), free_port()
    options = {"server_hostname": "mail.test", "ssl_context": ssl_context}
    mailbox.config = {"MAIL_PORT": port, "MAIL_USE_SSL": bool(ssl_context)}
    if starttls:
        options |= {"tls_context": starttls, "require_starttls": True, "auth_required": True}
        mailbox.config["MAIL_USE_TLS"] = "true"
    if starttls or login:
        options |= {"authenticator": mailbox.authenticate, "auth_require_tls": not login}
        mailbox.config |= {"MAIL_USERNAME": USERNAME, "MAIL_PASSWORD": PASSWORD}
    controller = Controller(mailbox, "127.0.0.1", port, **options)
    controller.start()
    mailbox.loop = controller.loop
    try:
        yield mailbox
    finally:
        mailbox.answers.clear()
        asyncio.run_coroutine_threadsafe(_let_sessions_end(), controller.loop).result()
        controller.stop()


async def _let_sessions_end():
    """Or their sockets are left for the garbage collector to warn of."""
    if sessions := asyncio.all_tasks() - {asyncio.current_task()}:
        await asyncio.wait(sessions, timeout=5)
