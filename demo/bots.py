"""Sample accounts that reply, like and invite, so that one window is enough to see it all."""

from __future__ import annotations

from collections.abc import Callable

import sqlalchemy as sa
from flask import Blueprint
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_login import login_required

from . import forum, notifying
from .models import User, db

pages = Blueprint("bots", __name__)

REPLIES = [
    _l("Welcome! I'm a sample bot."),
    _l("Beep. Good to have you here."),
    _l("Replies share one notification until you read it."),
]


def all_bots() -> list[User]:
    """A migration has made them."""
    return list(db.session.scalars(sa.select(User).where(User.is_bot).order_by(User.id)))


def reply(user: User, section: str = "lounge") -> None:
    topic, bots = forum.topic_of(user, section), all_bots()
    turn = len(topic.posts) - 1
    forum.add_reply(topic, bots[turn % len(bots)], str(REPLIES[turn % len(REPLIES)]))


def answer(user: User) -> None:
    reply(user, "help")


def like(user: User) -> None:
    """Once they all like the post, the first changes its mind and then likes it again."""
    post, bots = forum.topic_of(user).posts[0], all_bots()
    bot = next((bot for bot in reversed(bots) if bot not in post.likers), bots[0])
    forum.set_like(post, bot, False)
    forum.set_like(post, bot, True)


def unlike(user: User) -> None:
    post = forum.topic_of(user).posts[0]
    if bot := next((bot for bot in all_bots() if bot in post.likers), None):
        forum.set_like(post, bot, False)


def invite(user: User) -> None:
    bot = all_bots()[2]
    topic = forum.topic_of(bot)
    if notifying.notifier.is_watching(user.id, topic.subject):
        topic = forum.start_topic(bot, _("%(name)s has more to say", name=bot.name))
    notifying.invite(user, topic, bot)


def alarm(user: User) -> None:
    notifying.warn_of_a_sign_in(user)


def announce(user: User) -> None:
    notifying.announce()


DEEDS: dict[str, Callable[[User], None]] = {
    deed.__name__: deed for deed in (reply, answer, like, unlike, invite, alarm, announce)
}


def welcome(user: User) -> None:
    for deed in (invite, like, like, like, like, reply, reply):
        deed(user)


@pages.post("/bots/<any(reply, answer, like, unlike, invite, alarm, announce):deed>")
@login_required
def act(deed: str) -> ResponseReturnValue:
    DEEDS[deed](forum.me())
    db.session.commit()
    return "", 204  # the browser stays on its page, where the notification arrives
