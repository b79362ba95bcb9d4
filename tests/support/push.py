"""A push service on loopback, and a browser's side of RFC 8291, written from the RFC."""

import base64
import hmac
import json
import secrets
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from .system import PATIENCE

CURVE = ec.SECP256R1()
SETTINGS = {"vapid_key": "t" * 42 + "s", "vapid_contact": "mailto:admin@example.com"}


def encode(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


def _point(key):
    return key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def _derive(salt, secret, info, size):
    return hmac.digest(hmac.digest(salt, secret, "sha256"), info + b"\1", "sha256")[:size]


def decrypt(body, key, auth):
    salt, theirs, record = body[:16], body[21 : 21 + body[20]], body[21 + body[20] :]
    shared = key.exchange(ec.ECDH(), ec.EllipticCurvePublicKey.from_encoded_point(CURVE, theirs))
    secret = _derive(auth, shared, b"WebPush: info\0" + _point(key) + theirs, 32)
    cipher = AESGCM(_derive(salt, secret, b"Content-Encoding: aes128gcm\0", 16))
    padded = cipher.decrypt(_derive(salt, secret, b"Content-Encoding: nonce\0", 12), record, None)
    assert padded.rstrip(b"\0").endswith(b"\2"), "not a last record"
    return padded.rstrip(b"\0")[:-1]


def verified_claims(authorization):
    """Of RFC 8292's header, with the key that has signed them as "k"."""
    scheme, _, rest = authorization.partition(" ")
    fields = dict(part.strip().split("=", 1) for part in rest.split(","))
    signed, _, signature = fields["t"].rpartition(".")
    numbers = (
        int.from_bytes(half, "big") for half in (decode(signature)[:32], decode(signature)[32:])
    )
    key = ec.EllipticCurvePublicKey.from_encoded_point(CURVE, decode(fields["k"]))
    key.verify(utils.encode_dss_signature(*numbers), signed.encode(), ec.ECDSA(hashes.SHA256()))
    assert scheme == "vapid"
    return {**json.loads(decode(signed.split(".")[1])), "k": fields["k"]}


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes
    status: int


class PushService:
    """`answers[path]` is a status, a status with headers and a body, or "hang". Or 201."""

    def __init__(self, tls=None):
        self.answers, self.posts = {}, []
        self.most_bytes = 4096
        self._closing = threading.Event()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = (
                    413 if len(body) > service.most_bytes else service.answers.get(self.path, 201)
                )
                if answer == "hang":
                    service._closing.wait(PATIENCE)
                    return
                status, headers, *text = answer if isinstance(answer, tuple) else (answer, {})
                service.take(Post(self.path, self.headers, body, status))
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write("".join(text).encode())

            do_GET = do_POST

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def take(self, post):
        self.posts.append(post)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


class Subscriber:
    """A browser's subscription."""

    def __init__(self, service):
        self.service, self.path = service, f"/push/{secrets.token_urlsafe()}"
        self._key, self._auth = ec.generate_private_key(CURVE), secrets.token_bytes(16)
        keys = {"p256dh": encode(_point(self._key)), "auth": encode(self._auth)}
        self.json = {"endpoint": service.origin + self.path, "expirationTime": None, "keys": keys}

    @property
    def posts(self):
        return [post for post in self.service.posts if post.path == self.path]

    @property
    def messages(self):
        taken = [post for post in self.posts if post.status == 201]
        return [json.loads(decrypt(post.body, self._key, self._auth)) for post in taken]

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def answer(self, answer):
        self.service.answers[self.path] = answer
