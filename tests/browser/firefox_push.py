"""A push service on loopback that Firefox connects to, and what Firefox shows on the desktop."""

import json
import secrets
import socketserver
import threading
from contextlib import contextmanager, suppress

from wsproto import ConnectionType, WSConnection, events

from ..support.push import PushService, encode
from ..support.system import wait_until
from .selenium_browsers import start_firefox

ALERTS = "[...Services.wm.getEnumerator('alert:alert')]"


class FirefoxPushService(PushService):
    def __init__(self):
        super().__init__()
        self.subscriptions = {}  # Firefox's id for each path
        self._uaid = secrets.token_hex(16)
        service = self

        class Socket(socketserver.BaseRequestHandler):
            def handle(self):
                self.protocol = WSConnection(ConnectionType.SERVER)
                with suppress(ConnectionError):
                    while data := self.request.recv(65536):
                        self.protocol.receive_data(data)
                        for event in self.protocol.events():
                            self.take(event)

            def take(self, event):
                if isinstance(event, events.Request):
                    self.send(events.AcceptConnection(subprotocol="push-notification"))
                    service._socket = self
                elif isinstance(event, events.TextMessage):
                    service._reply(json.loads(event.data))

            def send(self, event):
                self.request.sendall(self.protocol.send(event))

        self._sockets = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socket)
        self._sockets.daemon_threads = True

    def _say(self, kind, **fields):
        self._socket.send(events.TextMessage(json.dumps({"messageType": kind, **fields})))

    def _reply(self, message):
        kind, id = message.get("messageType"), message.get("channelID")
        if kind == "hello":
            self._say(kind, uaid=self._uaid, status=200, use_webpush=True)
        elif kind == "register":
            self.subscriptions[path := f"/push/{secrets.token_urlsafe()}"] = id
            self._say(kind, channelID=id, status=200, pushEndpoint=self.origin + path)
        elif kind == "unregister":
            self.subscriptions = {p: each for p, each in self.subscriptions.items() if each != id}
            self._say(kind, channelID=id, status=200)

    def take(self, post):
        super().take(post)
        if post.status == 201 and (id := self.subscriptions.get(post.path)):
            content = {"data": encode(post.body), "headers": {"encoding": "aes128gcm"}}
            self._say("notification", channelID=id, version=secrets.token_hex(8), **content)

    def __enter__(self):
        threading.Thread(target=self._sockets.serve_forever, args=(0.01,)).start()
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__()
        self._sockets.shutdown()
        self._sockets.server_close()

    def firefox(self):
        preferences = {
            "dom.push.serverURL": f"ws://127.0.0.1:{self._sockets.server_address[1]}/",
            "dom.push.testing.allowInsecureServerURL": True,
            "dom.push.connection.enabled": True,
            "network.manage-offline-status": False,
            "alerts.useSystemBackend": False,  # so each is a window of Firefox's own
            "ui.prefersReducedMotion": 1,
            "permissions.default.desktop-notification": 1,
        }
        return start_firefox(preferences, ["--allow-system-access"])


class Desktop:
    """Through Firefox's own windows, which need no tab of the site."""

    def __init__(self, driver):
        self._driver = driver

    @contextmanager
    def _chrome(self):
        with self._driver.context("chrome"):
            yield self._driver.execute_script

    def alerts(self):
        with self._chrome() as run:
            return run(
                f"""return {ALERTS}.map(({{ document }}) => ["alertTitleLabel", "alertTextLabel"]
                  .map((id) => document.getElementById(id))
                  .map((label) => label?.getAttribute("value") || label?.textContent || ""))"""
            )

    def shows(self, *alerts):
        wait_until(lambda: self.alerts() == list(alerts), lambda: f"{alerts}, not {self.alerts()}")

    def click(self):
        with self._chrome() as run:
            run(f"{ALERTS}[0].document.getElementById('alertBox').click()")

    def urls(self):
        with self._chrome() as run:
            return run(
                """return [...Services.wm.getEnumerator("navigator:browser")]
                  .flatMap(({ gBrowser }) => gBrowser.browsers.map((tab) => tab.currentURI.spec))"""
            )

    def drop_subscriptions(self):
        """As Firefox does when its push service has forgotten it. It tells the workers."""
        with self._chrome() as run:
            run(
                """return ChromeUtils.importESModule("resource://gre/modules/PushService.sys.mjs")
                  .PushService.dropUnexpiredRegistrations().then(() => null)"""
            )
