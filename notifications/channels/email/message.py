"""Builds the message, so that nobody's text can add to its headers.

It is written as bytes. ``EmailMessage`` would decode a title such as ``=?utf-8?q?=0ABcc...?=`` into
a line break, encode a long ``List-Unsubscribe`` beyond use, and take a third of a delivery's time.
"""

from __future__ import annotations

import base64
import quopri
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formataddr, formatdate, parseaddr
from typing import Any

from ...domain_names import to_ascii
from ...errors import ConfigurationError, Undeliverable
from ..text import one_line, shortened

SUBJECT_LENGTH = 150
ADDRESS_LENGTH = 254

_POLICY = policy.SMTP.clone(refold_source="none", cte_type="7bit")
_BOUNDARY = "=_digest"  # neither encoding of a part can have "=_"
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*")


@dataclass(frozen=True)
class Sender:
    name: str
    address: str


def bare_address(given: str) -> str:
    local, _, domain = given.rpartition("@")
    try:
        address = f"{local}@{to_ascii(domain)}"
    except UnicodeError:
        address = ""
    if len(address) > ADDRESS_LENGTH or "=?" in address or not _ADDRESS.fullmatch(address):
        raise Undeliverable("The address is not one plain address, with ASCII before its @.")
    return address


def sender(config: Mapping[str, Any]) -> Sender | None:
    """As in Flask-Mail, it is an address, perhaps with a name, or a pair of the two."""
    if not (given := config.get("MAIL_DEFAULT_SENDER")):
        return None
    try:
        name, address = parseaddr(given) if isinstance(given, str) else given
        return Sender(one_line(str(name or "")), bare_address(address.strip()))
    except (Undeliverable, ValueError, TypeError, AttributeError):
        raise ConfigurationError(
            f"MAIL_DEFAULT_SENDER must be such as 'Example <hello@example.com>', not {given!r}."
        ) from None


def site_name(config: Mapping[str, Any], domain: str) -> str:
    """The sender's name, if there is one."""
    with suppress(ConfigurationError):  # which must not keep anyone from unsubscribing
        if (found := sender(config)) and found.name:
            return found.name
    return domain


def literal(host: str) -> str:
    """A host as mail names it, where an IP address is in brackets."""
    if ":" in host:
        return f"[IPv6:{host}]"
    return f"[{host}]" if re.fullmatch(r"[\d.]+", host) else host


def build(
    *,
    sender: Sender | None,
    to: str,
    subject: str,
    text: str,
    html: str,
    id: str,
    unsubscribe_url: str,
) -> bytes:
    headers = {
        "From": sender and formataddr((sender.name, sender.address)),
        "To": to,
        "Subject": _subject(subject),
        "Date": formatdate(usegmt=True),
        "Message-ID": f"<{id}>",
        "List-Unsubscribe": f"<{unsubscribe_url}>",
        "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
        "Auto-Submitted": "auto-generated",  # so that no out-of-office reply comes back
        "MIME-Version": "1.0",
        "Content-Type": f'multipart/alternative; boundary="{_BOUNDARY}"',
    }
    head = "".join(f"{name}: {value}\n" for name, value in headers.items() if value)
    source = f"{head}\n{_part('plain', text)}{_part('html', html)}--{_BOUNDARY}--\n"
    return source.replace("\n", "\r\n").encode("ascii")


def parse(source: bytes) -> EmailMessage:
    """For the host's own code. It is written out again as it was."""
    return message_from_bytes(source, policy=_POLICY)


def size_of(text: str) -> int:
    """The bytes that it takes as a part of a message."""
    part = _part("html", text)
    return len(part) + part.count("\n")


def _part(kind: str, text: str) -> str:
    lines = text.encode().splitlines()
    # Quoted-printable stays readable, but triples text that is not Latin.
    encodings = {
        "quoted-printable": quopri.encodestring(b"\n".join(lines)),
        "base64": base64.encodebytes(b"\r\n".join(lines)),
    }
    shortest = min(encodings, key=lambda name: len(encodings[name]))
    return (
        f"--{_BOUNDARY}\n"
        f'Content-Type: text/{kind}; charset="utf-8"\n'
        f"Content-Transfer-Encoding: {shortest}\n\n"
        f"{encodings[shortest].decode()}\n"
    )


def _subject(text: str) -> str:
    line = shortened(text, SUBJECT_LENGTH)
    if line.isascii() and "=?" not in line:
        return line
    return Header(line, "utf-8", header_name="Subject").encode(maxlinelen=76)
