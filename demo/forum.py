"""The forum's pages. Each change and its notification are one commit."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

import sqlalchemy as sa
from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_login import current_user, login_required
from flask_sqlalchemy.pagination import Pagination

from . import notifying
from .models import Post, Topic, User, db
from .notifying import notifier

pages = Blueprint("forum", __name__)


def me() -> User:
    return db.get_or_404(User, current_user.id)


def topic_of(user: User, section: str = "lounge") -> Topic:
    """Everyone has one in each section, which is started when it is first needed."""
    theirs = sa.select(Topic).filter_by(author_id=user.id, section=section)
    topic = db.session.scalar(theirs.order_by(Topic.id))
    if topic is not None:
        return topic
    if section == "help":
        return start_topic(user, _("%(name)s has a question", name=user.name), section)
    return start_topic(user, _("Say hello to %(name)s", name=user.name))


def start_topic(user: User, title: str, section: str = "lounge") -> Topic:
    topic = Topic(author_id=user.id, title=title, section=section)
    topic.posts.append(Post(author=user, text=_("Hello! I'm new here.")))
    db.session.add(topic)
    db.session.flush()
    notifier.watch(user.id, topic.subject)
    return topic


def add_reply(topic: Topic, user: User, text: str) -> None:
    post = Post(author=user, text=text)
    topic.posts.append(post)
    notifier.watch(user.id, topic.subject)
    db.session.flush()  # which gives the post its id
    notifying.replied(post)


def set_like(post: Post, user: User, likes: bool) -> None:
    if likes:
        post.likers.add(user)
        notifying.liked(post, user)
    else:
        post.likers.discard(user)
        notifying.unliked(post, user)


@pages.get("/")
def home() -> ResponseReturnValue:
    if not current_user.is_authenticated:
        return render_template("sign_in.html")
    return render_template("home.html", topics=newest_topics())


@pages.get("/sections/<any(lounge, help):name>")
@login_required
def section(name: str) -> ResponseReturnValue:
    return render_template("section.html", section=name, topics=newest_topics(section=name))


def newest_topics(**where: str) -> Pagination:
    newest = sa.select(Topic).filter_by(**where).order_by(Topic.id.desc())
    return db.paginate(newest, per_page=10, max_per_page=10)


@pages.get("/inbox")
@login_required
def inbox() -> ResponseReturnValue:
    return render_template("inbox.html")


@pages.get("/settings")
@login_required
def settings() -> ResponseReturnValue:
    return render_template("settings.html")


@pages.get("/topics/<int(max=999999999):id>")
@login_required
def topic(id: int) -> ResponseReturnValue:
    topic = db.get_or_404(Topic, id)
    notifier.mark_read(current_user.id, subject=topic.subject)  # they are reading it now
    db.session.commit()
    return render_template("topic.html", topic=topic)


@pages.post("/topics/<int(max=999999999):id>")
@login_required
def reply(id: int) -> ResponseReturnValue:
    topic, text = db.get_or_404(Topic, id), request.form["text"].replace("\0", "").strip()[:500]
    is_double_click = (topic.posts[-1].author, topic.posts[-1].text) == (me(), text)
    if not text:
        flash(_("Write something first."))
        return redirect(topic.url)
    if not is_double_click:
        add_reply(topic, me(), text)
        db.session.commit()
    return redirect(topic.posts[-1].url)


@pages.post("/posts/<int(max=999999999):id>/like")
@login_required
def like(id: int) -> ResponseReturnValue:
    post = db.get_or_404(Post, id)
    set_like(post, me(), request.form["likes"] == "yes")
    db.session.commit()
    return redirect(post.url)


@pages.post("/remind")
@login_required
def remind() -> ResponseReturnValue:
    notifying.remind(me(), topic_of(me()), datetime.now(timezone.utc) + timedelta(seconds=10))
    db.session.commit()
    flash(_("Your reminder is on its way. Go to any page, and it will find you."))
    return redirect(url_for(".home"))


@pages.post("/snooze")
@login_required
def snooze() -> ResponseReturnValue:
    """Each row's menu offers longer times. This one is short enough to watch."""
    newest = [item.id for item in notifier.inbox(current_user.id, limit=1).items]
    notifier.snooze(current_user.id, newest, datetime.now(timezone.utc) + timedelta(seconds=10))
    db.session.commit()
    return "", 204


@pages.app_errorhandler(sa.exc.IntegrityError)
def same_click_came_twice(error: Exception) -> ResponseReturnValue:
    return redirect(request.referrer or url_for("forum.home"))
