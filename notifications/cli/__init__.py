"""The ``flask notifications`` commands."""

from __future__ import annotations

from collections.abc import Callable

import click
from flask import Flask

from . import send
from .channels import test, vapid
from .doctor import doctor
from .explain import explain
from .preview import preview
from .prune import prune
from .tail import tail
from .upgrade import upgrade
from .work import work


def install(app: Flask, notify: Callable[..., None]) -> None:
    commands = [send.command(notify), send.announce, tail, work, test, explain, preview]
    commands += [vapid, prune, upgrade, doctor]
    help = "Send, watch and prune notifications, and check or upgrade their set-up."
    # The application may have, or later add, a command of its own with the short name.
    taken = "notifications" in app.cli.commands
    app.cli.add_command(click.Group("sse-notifications", commands, help=help, hidden=not taken))
    if not taken:
        app.cli.add_command(click.Group("notifications", commands, help=help))
