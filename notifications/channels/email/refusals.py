"""Tells a refusal of one address or one message from a fault of the site's own account.

Servers answer 5xx to both. A quota, a relay rule or a block list refuses every mail until it is
lifted, so whatever is not clearly the first kind is tried again.
"""

from __future__ import annotations

import re
import smtplib

from ...errors import Undeliverable
from ..attempt import TryLater

# RFC 3463. Not 5.1.0, 5.1.7 or 5.1.8, which may be about the sender.
_STATUS = re.compile(r"\b5\.\d{1,3}\.\d{1,3}\b")
_NO_SUCH_ADDRESS = {"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10"}
_MAILBOX_IS_CLOSED = {"5.2.1", "5.2.2"}  # later than RCPT, it may be the sender's
_BAD_MESSAGE = {"5.2.3", "5.3.4", "5.6.0", "5.6.1", "5.6.3", "5.6.5"}
# For servers that give no such status.
_SAYS_NO_SUCH_ADDRESS = re.compile(
    r"(no such|unknown|invalid) (user|recipient|mailbox)\b|"
    r"(user|recipient|mailbox) (is )?(unknown|not found|does not exist)",
    re.IGNORECASE,
)
_SAYS_TOO_LARGE = re.compile(r"message (size|(is )?too (big|large))", re.IGNORECASE)
_SAYS_IT_IS_US = re.compile(
    r"\b(sender|sending|from address|relay(?! recipient)\w*|authenticat\w+|password|suspended)\b",
    re.IGNORECASE,
)
_NOT_LOGGED_IN = (530, 534, 535, 538)


def explained(error: OSError, where: str, sender: str, to: str) -> Exception:
    """``Undeliverable`` or ``TryLater``, with the server's own words."""
    is_at_rcpt = isinstance(error, smtplib.SMTPRecipientsRefused)
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        [(code, reply)] = error.recipients.values()
        text: str | bytes = reply
    elif isinstance(error, smtplib.SMTPResponseException):
        code, text = error.smtp_code, error.smtp_error
    else:
        return TryLater(f"Could not send through {where}: {error}")
    words = " ".join((text.decode(errors="replace") if isinstance(text, bytes) else text).split())
    has_named_the_address = is_at_rcpt or isinstance(error, smtplib.SMTPDataError)
    rest = words.replace(to, "")
    may_be_us = code in _NOT_LOGGED_IN or sender in rest or _SAYS_IT_IS_US.search(rest)
    is_final = has_named_the_address and code >= 500 and not may_be_us
    is_final = is_final and _is_of_this_mail(words, is_at_rcpt)
    return (Undeliverable if is_final else TryLater)(f"{where} answered {code} {words}")


def _is_of_this_mail(words: str, is_at_rcpt: bool) -> bool:
    if status := _STATUS.match(words):
        closed = _MAILBOX_IS_CLOSED if is_at_rcpt else set()
        return status[0] in _NO_SUCH_ADDRESS | _BAD_MESSAGE | closed
    return bool((_SAYS_NO_SUCH_ADDRESS if is_at_rcpt else _SAYS_TOO_LARGE).search(words))
