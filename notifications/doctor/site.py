"""Checks a running deployment from outside, through whatever proxies stand before it."""

from __future__ import annotations

import base64
import http.client
import re
import ssl
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

from ..host.gunicorn_requests import HTTP2_FIX, HTTP2_POLLS
from ..state import State
from ..stream import frames, probe
from .findings import Finding, fail, ok, warn

ATTEMPTS = 6
RETRY_SECONDS = 0.7
MAX_BODY_BYTES = 64 * 1024

_NO_BUFFERING = (
    "Turn off buffering and compression for text/event-stream. In nginx: 'proxy_buffering off; "
    "gzip off;', and don't ignore the X-Accel-Buffering header."
)
_SECOND_SERVER = (
    "To keep the site's workers, run a second gunicorn for the stream alone, as in deploy/streams/."
)
_NOT_HELD = {
    "unable": fail(
        "The worker can't hold streams, so clients poll.",
        f"Run gunicorn with -k gevent. {_SECOND_SERVER} Don't set NOTIFICATIONS_MAX_STREAMS to 0; "
        "on a server other than gunicorn, it is the number of threads that streams may take.",
    ),
    "deaf": fail(
        "The worker's database listener is down, so clients poll.",
        "Its log says why. Behind PgBouncer, set NOTIFICATIONS_LISTEN_URI in the server's "
        "environment.",
    ),
    "busy": fail(
        "The worker has no room for another stream, so new clients poll.",
        "Add workers, or raise worker_connections and NOTIFICATIONS_MAX_STREAMS. If it was "
        "restarting, run doctor again.",
    ),
}


@dataclass(frozen=True)
class Site:
    url: SplitResult  # of the probe, with no credentials
    headers: dict[str, str]

    @classmethod
    def parse(cls, text: str, prefix: str, header_lines: Iterable[str]) -> Site:
        """Take the site's address with or without its scheme, the prefix or the stream's path."""
        text = text.strip()
        try:
            url = urlsplit(text if "://" in text else f"//{text}")
            local = url.hostname in ("localhost", "127.0.0.1", "::1")
            plain = url.port != 443 and (local or url.port is not None)
            scheme = url.scheme or ("http" if plain else "https")
            if scheme not in ("http", "https") or not url.hostname or re.search(r"\s", url.netloc):
                raise ValueError
        except ValueError:
            raise ValueError("URL must be an address such as https://example.com.") from None
        root = unquote(url.path).rstrip("/").removesuffix(probe.PATH).removesuffix("/subscribe")
        path = quote(root.removesuffix(prefix) + prefix + probe.PATH)
        headers = {}
        if url.username is not None:
            login = unquote(f"{url.username}:{url.password or ''}").encode()
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        for line in header_lines:
            if not (match := re.fullmatch(r"([\w-]+) *: *([ -~]*)", line.strip(), re.ASCII)):
                raise ValueError("--header must be one line of ASCII, such as 'Cookie: a=b'.")
            headers[match[1]] = match[2]
        return cls(SplitResult(scheme, url.netloc.rpartition("@")[2], path, "", ""), headers)


@dataclass
class _Reply:
    status: int
    headers: http.client.HTTPMessage
    verdicts: list[str] = field(default_factory=list)
    live: bool = False  # a frame arrived while the worker still held the stream

    @property
    def encoding(self) -> str:
        names = re.findall(r"[\w-]+", ",".join(self.headers.get_all("Content-Encoding", [])))
        return ", ".join(name.lower() for name in names if name.lower() != "identity")


def check_site(site: Site, state: State) -> Iterator[Finding]:
    for _ in range(ATTEMPTS):
        try:
            reply = _ask(site)
        except ssl.SSLCertVerificationError as error:
            yield fail(
                f"The site's certificate is not trusted: {error.verify_message}.",
                "Renew or complete the certificate. For a private authority, set SSL_CERT_FILE.",
            )
            return
        if moved := _moved(site, reply):
            site = moved
        elif "busy" in reply.verdicts and not reply.live:
            time.sleep(RETRY_SECONDS)  # another probe, or a reload, is soon over
        else:
            break
    yield from _judge(site, reply)


def _ask(site: Site) -> _Reply:
    secure = site.url.scheme == "https"
    connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
    headers = {
        "Accept": "text/event-stream",
        "Accept-Encoding": "gzip",  # as a browser offers, or no proxy would compress
        "User-Agent": "flask-sse-notifications doctor",
        **site.headers,
    }
    with closing(connect(site.url.netloc)) as connection:
        connection.connect()
        asked = time.monotonic()
        connection.request("GET", site.url.path, headers=headers)
        with connection.getresponse() as response:
            reply = _Reply(response.status, response.headers)
            if response.status == 200 and reply.encoding in ("", "gzip"):
                _follow(response, reply, asked)
            return reply


def _follow(response: http.client.HTTPResponse, reply: _Reply, asked: float) -> None:
    gunzip = zlib.decompressobj(wbits=31)
    body, heartbeat_at = b"", None
    while len(body) < MAX_BODY_BYTES and (chunk := response.read1(4096)):
        body += gunzip.decompress(chunk, MAX_BODY_BYTES) if reply.encoding else chunk
        reply.verdicts = re.findall(r'event: probe\ndata: "(\w+)"', body.decode("latin-1"))
        if frames.HEARTBEAT in body and len(reply.verdicts) == 1:
            heartbeat_at = heartbeat_at or time.monotonic()
            # A proxy that waits for the end can't deliver anything this early.
            if heartbeat_at - asked < probe.HOLD_SECONDS:
                reply.live = True
                return
    # On a slow path the heartbeat is late too, but it still comes well before the end.
    reply.live = heartbeat_at is not None and time.monotonic() - heartbeat_at > 1


def _moved(site: Site, reply: _Reply) -> Site | None:
    """The same route at another address, as after http to https. A sign-in page is not."""
    target = urlsplit(urljoin(site.url.geturl(), reply.headers.get("Location", "")))
    if not (300 <= reply.status < 400 and target.path.endswith(probe.PATH)):
        return None
    # Credentials stay with the host that they were given for, and never leave TLS.
    trusted = target.hostname == site.url.hostname and target.scheme in ("https", site.url.scheme)
    return replace(site, url=target, headers=site.headers if trusted else {})


def _judge(site: Site, reply: _Reply) -> Iterator[Finding]:
    if reply.encoding and reply.status == 200 and not reply.live:
        yield fail(f"A proxy compresses the stream with {reply.encoding}.", _NO_BUFFERING)
    elif not reply.verdicts:
        yield _no_stream(site.url.geturl(), reply)
    elif not reply.live and reply.verdicts[-1] in _NOT_HELD:
        yield _NOT_HELD[reply.verdicts[-1]]
    elif not reply.live:
        yield fail("A proxy buffers the stream, so notifications arrive late.", _NO_BUFFERING)
    else:
        yield ok(f"{site.url.scheme}://{site.url.netloc} holds a stream, and passes it on at once.")
        if reply.encoding:
            text = "A proxy compresses the stream, which costs it memory for each open one."
            yield warn(text, _NO_BUFFERING)
    if probe.HTTP2_HEADER in reply.headers:
        yield warn(HTTP2_POLLS, HTTP2_FIX)
    if "few" in reply.verdicts:
        yield warn(
            f"The worker holds fewer than {probe.FEW_STREAMS} streams. Further clients poll.",
            f"Run gunicorn with -k gevent, and check NOTIFICATIONS_MAX_STREAMS. {_SECOND_SERVER}",
        )


def _no_stream(url: str, reply: _Reply) -> Finding:
    if reply.status in (401, 403) or 300 <= reply.status < 400:
        return fail(
            f"{url} answers {reply.status}, as a login before the whole site would.",
            "Pass that login with --header 'Cookie: ...', or let the endpoint "
            "sse_notifications.probe through.",
        )
    if reply.status >= 500 or reply.headers.get_content_type() == "text/event-stream":
        return fail(
            f"{url} answers {reply.status}, but no worker served it.",
            "Check that the application is running, and read its log and the proxy's.",
        )
    return fail(
        f"{url} answers {reply.status} with {reply.headers.get_content_type()}, not a stream.",
        "Give the application's root URL, and check that the proxy passes this path on and that "
        "the site has the same NOTIFICATIONS_URL_PREFIX.",
    )
