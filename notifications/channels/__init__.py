"""Ways to remind people who are away of what they haven't read. Only these names are public."""

from ..errors import NotBefore, Undeliverable
from .base import Channel
from .email.digest import EmailDigest
from .push.web_push import WebPush

__all__ = ["Channel", "EmailDigest", "NotBefore", "Undeliverable", "WebPush"]
