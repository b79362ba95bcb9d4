"""All that the forum tells its users: what each type says, and when it is sent."""

from __future__ import annotations

from datetime import datetime, timedelta

from flask import abort
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import ngettext

from notifications import Actor, Item, Notifications, Recipient
from notifications.channels import EmailDigest, WebPush

from . import mail
from .models import Post, Topic, User, db

notifier = Notifications(db=db)


def actor(user: User) -> Actor:
    return Actor(user.id, user.name, avatar=user.avatar_url)


# People who are away are reminded of what they haven't read.

AWAY = ["push", "email"]
SOON = timedelta(seconds=20)  # a real site would keep email's defaults

notifier.add_channel(WebPush())
notifier.add_channel(EmailDigest(send=mail.keep, delay=SOON, min_interval=SOON))


@notifier.recipient_loader
def recipient(user_id: str) -> Recipient | None:
    user = db.session.get(User, int(user_id))
    if user is None or user.is_bot:
        return None
    return Recipient(email=user.email, locale=user.language)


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
        [user.id for user in post.topic.followers],  # the author is skipped, as the actor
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
    user, topic = db.get_or_404(User, int(user_id)), db.get_or_404(Topic, item.data["id"])
    if user in topic.followers:
        abort(400, _("You already follow this topic."))
    topic.followers.add(user)
    return topic.url


@notifier.action("invitation", "decline", label=_l("Decline"))
def decline(user_id: str, item: Item) -> None:
    """There is nothing to change. The item itself records the answer."""


# Reminders: the user asked for them, so they can't be muted.


def reminder_text(item: Item, locale: str) -> str:
    return _("Reminder: “%(topic)s”", topic=item.data["topic"])


notifier.add_type(
    "reminder", label=_l("Reminders"), render=reminder_text, required=True, channels=AWAY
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
