"""django-eventstream, storing in PostgreSQL. A stream has its user's channel and a shared one."""

import json
import os
from urllib.parse import urlsplit

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.management import call_command
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import include, path

database = urlsplit(os.environ["BENCH_STORE"])
settings.configure(
    SECRET_KEY="benchmark",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django_eventstream"],
    EVENTSTREAM_STORAGE_CLASS=f"{__name__}.Storage",
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": database.hostname,
            "PORT": database.port,
            "USER": database.username,
            "NAME": database.path.lstrip("/"),
            "OPTIONS": {"pool": True},
        }
    },
)
app = get_asgi_application()

# These read the settings as they load.
from django_eventstream import send_event  # noqa: E402
from django_eventstream.storage import DjangoModelStorage  # noqa: E402


class Storage(DjangoModelStorage):  # type: ignore[misc]
    """Otherwise each stream keeps a connection, and PostgreSQL refuses the 101st."""

    def get_current_id(self, channel: str) -> int:
        try:
            return int(super().get_current_id(channel))
        finally:
            connection.close()


def send(request: HttpRequest) -> HttpResponse:
    send_event(request.GET.get("user", "all"), "notification", json.loads(request.body))
    return HttpResponse()


urlpatterns = [
    path("notifications/subscribe", include("django_eventstream.urls")),
    path("send", send),
]
call_command("migrate", verbosity=0)
connection.close()
