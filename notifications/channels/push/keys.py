"""All that needs the ``push`` extra: the application's key, a browser's keys, and encryption.

The libraries are imported at first use. Under ``--preload``, pywebpush would bring in requests
before gevent has patched ``ssl``, and break it for the host.
"""

from __future__ import annotations

import base64
import importlib.util
import re
import time
from functools import lru_cache
from typing import Any

from ...errors import ConfigurationError, InvalidNotification
from ...features.devices.stored import Device

# Apple refuses a token that lasts for over a day, or that is renewed more often than hourly.
TOKEN_SECONDS = 12 * 3600


def require_extra() -> None:
    if importlib.util.find_spec("pywebpush") is None:
        raise ConfigurationError(
            "Web Push needs pywebpush.", fix="Install it, or this package's 'push' extra."
        )


def new_key() -> str:
    from cryptography.hazmat.primitives.asymmetric import ec

    number = ec.generate_private_key(ec.SECP256R1()).private_numbers().private_value
    return _encode(number.to_bytes(32, "big"))


@lru_cache(maxsize=8)
def public_key(key: str) -> str:
    """As browsers take it. It raises ``ValueError`` for what is no key."""
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return _encode(
        _vapid(key).public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    )


def authorization(key: str, contact: str, origin: str) -> str:
    period = TOKEN_SECONDS // 2
    return _signed(key, contact, origin, int(time.time()) // period * period + TOKEN_SECONDS)


@lru_cache(maxsize=256)
def _signed(key: str, contact: str, origin: str, expiry: int) -> str:
    return str(_vapid(key).sign({"sub": contact, "aud": origin, "exp": expiry})["Authorization"])


def _vapid(key: str) -> Any:
    from py_vapid import Vapid

    vapid = Vapid.from_raw(key.encode())
    vapid.conf["no-strict"] = True  # it would refuse a contact page with a path
    return vapid


def browsers_keys(given: object) -> tuple[str, str]:
    """``p256dh`` and ``auth``, checked and in one spelling."""
    from cryptography.hazmat.primitives.asymmetric import ec

    keys = given if isinstance(given, dict) else {}
    public, secret = (
        _decode("p256dh", keys.get("p256dh"), 65),
        _decode("auth", keys.get("auth"), 16),
    )
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), public)
    except ValueError:
        raise InvalidNotification("keys.p256dh is not a point of the curve P-256.") from None
    return _encode(public), _encode(secret)


def encrypt(device: Device, payload: bytes) -> bytes:
    from pywebpush import WebPusher

    keys = {"p256dh": device.p256dh, "auth": device.auth}
    return bytes(WebPusher({"endpoint": device.endpoint, "keys": keys}).encode(payload)["body"])


def _decode(name: str, value: object, size: int) -> bytes:
    characters = -(-size * 4 // 3)
    if not isinstance(value, str) or not re.fullmatch(rf"[\w+/-]{{{characters}}}=*", value, re.A):
        raise InvalidNotification(f"keys.{name} must be {size} bytes in base64.")
    return base64.urlsafe_b64decode(value.rstrip("=") + "==")


def _encode(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")
