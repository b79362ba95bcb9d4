"""The host application, in which every notification joins a group and is rendered when read."""

import itertools

from flask import Flask, request
from flask_babel import Babel, gettext

from notifications import Actor, Item

from . import host
from .host import db, notifier

_posts = itertools.count()


def reply_text(item: Item, locale: str) -> str:
    return str(gettext("%(names)s replied: %(title)s", names=item.actor_names, title=item.title))


def send() -> str:
    user, post = request.args.get("user"), next(_posts)
    notifier.notify_many(
        [user] if user else range(int(request.args["all"])),
        type="reply",
        subject="topic:7",
        key=f"post:{post}",
        actor=Actor(f"author:{post}", f"Author {post}"),
        **request.get_json(),
    )
    db.session.commit()
    return ""


def create_app() -> Flask:
    notifier.add_type("reply", render=reply_text, group=True)
    app = host.create_app()
    Babel(app, locale_selector=lambda: "de")
    app.view_functions["send"] = send
    return app
