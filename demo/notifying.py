"""All that the forum tells its users: what each type says, and when it is sent."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone
from email.message import EmailMessage

from flask import url_for
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import ngettext

from notifications import Actor, Item, Notifications, Recipient, Subject
from notifications.channels import EmailDigest, WebPush

from .models import SECTIONS, Mail, Post, Topic, User, db

notifier = Notifications(db=db)


def actor(user: User) -> Actor:
    return Actor(user.id, user.name, avatar=user.avatar_url)


def keep(message: EmailMessage) -> None:
    """The demo has no mail server, so it keeps each email for its Mail page."""
    db.session.add(Mail(address=str(message["To"]), source=message.as_bytes()))
    db.session.commit()


# People who are away are reminded of what they haven't read.

AWAY = ["push", "email"]
SOON = timedelta(seconds=20)  # a real site would keep email's defaults

notifier.add_channel(WebPush())
notifier.add_channel(EmailDigest(send=keep, delay=SOON, min_interval=SOON))


@notifier.recipient_loader
def recipient(user_id: str) -> Recipient | None:
    user = db.session.get(User, int(user_id))
    if user is None or user.is_bot:
        return None
    return Recipient(email=user.email, locale=user.language)


# Subjects: what a user may watch, and what their settings call it. Here all of it is public.


@notifier.subject_loader
def subject(user_id: str, subject: str) -> Subject | None:
    found = re.fullmatch(r"section:(\w+)(?:/topic:([0-9]{1,9})(?:/post:([0-9]{1,9}))?)?", subject)
    if found is None or found[1] not in SECTIONS:
        return None
    section, topic_id, post_id = found.groups()
    if post_id:
        post = db.session.get(Post, int(post_id))
        return Subject(post.text, post.url) if post and post.subject == subject else None
    if topic_id:
        topic = db.session.get(Topic, int(topic_id))
        return Subject(topic.title, topic.url) if topic and topic.subject == subject else None
    return Subject(SECTIONS[section], url_for("forum.section", name=section))


# Replies: one item for each topic, until it is read.


def reply_text(item: Item, locale: str) -> str:
    # The same in English, but in other languages the verb has a plural.
    return ngettext(
        "%(names)s replied to “%(topic)s”",
        "%(names)s replied to “%(topic)s”",
        item.actor_count,
        names=item.actor_names,
        topic=item.data["topic"],
    )


notifier.add_type("reply", label=_l("Replies"), render=reply_text, group=True, channels=AWAY)


def replied(post: Post) -> None:
    notifier.notify_many(
        notifier.watchers(post.topic.subject),  # the author is skipped, as the actor
        type="reply",
        subject=post.topic.subject,
        actor=actor(post.author),
        body=post.text,
        url=post.url,
        data={"topic": post.topic.title},
    )


# Likes: one item for each post. A like's key takes it back.


def like_text(item: Item, locale: str) -> str:
    return ngettext(
        "%(names)s likes your post",
        "%(names)s like your post",
        item.actor_count,
        names=item.actor_names,
    )


notifier.add_type("like", label=_l("Likes"), render=like_text, group=True, channels=AWAY)


def liked(post: Post, user: User) -> None:
    notifier.notify(
        post.author_id,
        type="like",
        subject=post.subject,
        key=f"like:{post.id}:{user.id}",
        actor=actor(user),
        body=post.text,
        url=post.url,
    )


def unliked(post: Post, user: User) -> None:
    notifier.remove(post.author_id, key=f"like:{post.id}:{user.id}")


# Invitations: two buttons, whose changes commit with the item.


def invitation_text(item: Item, locale: str) -> str:
    names, topic = item.actor_names, item.data["topic"]
    return _("%(names)s invited you to follow “%(topic)s”", names=names, topic=topic)


notifier.add_type("invitation", label=_l("Invitations"), render=invitation_text, channels=AWAY)


def invite(guest: User, topic: Topic, host: User) -> None:
    data = {"topic": topic.title, "id": topic.id}
    notifier.notify(guest.id, type="invitation", actor=actor(host), data=data)


@notifier.action("invitation", "accept", label=_l("Accept"))
def accept(user_id: str, item: Item) -> str:
    topic = db.get_or_404(Topic, item.data["id"])
    notifier.watch(user_id, topic.subject)
    return topic.url


@notifier.action("invitation", "decline", label=_l("Decline"))
def decline(user_id: str, item: Item) -> None:
    """There is nothing to change. The item itself records the answer."""


# Reminders: the user asked for them, so they can't be muted.


def reminder_text(item: Item, locale: str) -> str:
    return _("Reminder: “%(topic)s”", topic=item.data["topic"])


notifier.add_type(
    "reminder",
    label=_l("Reminders"),
    render=reminder_text,
    icon="/static/clock.svg",
    required=True,
    channels=AWAY,
)


def remind(user: User, topic: Topic, at: datetime) -> None:
    notifier.notify(
        user.id,
        type="reminder",
        subject=topic.subject,
        key=f"reminder:{topic.id}",
        replace=True,  # asking again moves it
        deliver_at=at,
        url=topic.url,
        data={"topic": topic.title},
    )


# Exports: one item, whose progress changes in place, with no new toast.


def export_text(item: Item, locale: str) -> str | tuple[str, str]:
    percent = item.data["percent"]
    if percent == 100:
        return _("Your export is ready")
    bar = "█" * (percent // 10) + "░" * (10 - percent // 10)
    return _("Exporting your notifications"), f"{bar} {percent}%"


notifier.add_type(
    "export", label=_l("Exports"), render=export_text, icon="/static/export.svg", channels=AWAY
)


def export_started(user_id: int, key: str) -> None:
    notifier.notify(user_id, type="export", key=key, data={"percent": 0})


def export_went_on(user_id: int, key: str, percent: int) -> None:
    notifier.update(user_id, key, data={"percent": percent})


def export_finished(user_id: int, key: str, url: str) -> None:
    notifier.update(user_id, key, url=url, data={"percent": 100})


# Security alerts: they stay in sight until they are read, and are mailed at once.


def alert_text(item: Item, locale: str) -> tuple[str, str]:
    return _("Someone signed in from a new device"), _("This is only a sample.")


notifier.add_type(
    "security",
    label=_l("Security alerts"),
    render=alert_text,
    icon="/static/alert.svg",
    urgent=True,
    required=True,
    channels=AWAY,
)


def warn_of_a_sign_in(user: User) -> None:
    notifier.notify(user.id, type="security")


# Announcements: stored once, for all who are here or sign up within the hour.


def news_text(item: Item, locale: str) -> tuple[str, str]:
    return _("Maintenance on Sunday"), _("This is only a sample.")


notifier.add_type("news", label=_l("Announcements"), render=news_text)


def announce() -> None:
    notifier.retract(key="maintenance")  # so that the button can be pressed again
    in_an_hour = datetime.now(timezone.utc) + timedelta(hours=1)
    notifier.announce(type="news", key="maintenance", expires_at=in_an_hour)


# What people send from the page "On the wire" has the default type.

notifier.add_type("info", label=_l("Messages"), channels=AWAY)
