"""Every word of the tags. Each English text is also its id in the catalogues."""

from __future__ import annotations

from collections.abc import Mapping

from ..words import Words

_SHARED = {
    "loading": "Loading…",
    "error": "Something went wrong.",
    "no_answer": "The server did not answer.",
    "retry": "Try again",
    "close": "Close",
    "offline": "Offline. Reconnecting…",
    "signed_out": "Signed out. Reload the page to continue.",
    "stopped": "Offline. Updates are paused.",
    "outdated": "Reload the page to see your notifications.",
    "more": "Show older",
    "undo": "Undo",
    "unmute": "Unmute",
}
_LISTS = {
    **_SHARED,
    "overflow": "99+",
    "filter": "Unread",
    "mark_all_read": "Mark all read",
    "empty": "No notifications yet",
    "empty_unread": "You're all caught up",
    "show_new": "Show new notifications",
    "unread": "Unread",
    "untitled": "Notification",
    "unfold": "Show more",
    "fold": "Show less",
    "mark_read": "Mark as read",
    "mark_unread": "Mark as unread",
    "dismiss": "Archive",
    "dismissed": "Archived",
    "urgent": "Urgent",
    "menu": "More",
    "snooze": "Snooze",
    "snooze_hour": "In an hour",
    "snooze_evening": "This evening",
    "snooze_tomorrow": "Tomorrow morning",
    "snooze_week": "Next week",
    "snoozed_until": "Snoozed until {time}",
    "unsaved": "Not saved",
    "unconfirmed": "Not confirmed",
    "gone": "No longer in this list",
    "mute": "Mute this",
    "muted": "Muted",
    "acting": "Working…",
    "acted": "Done",
    "already_acted": "This was already answered.",
}
BELL = {
    **_LISTS,
    "title": "Notifications",
    "title_unread": "Notifications, {count} unread",
    "burst": "{count} new notifications",
    "inbox": "View all",
    "preferences": "Settings",
}
INBOX = {
    **_LISTS,
    "all": "All",
    "archived": "Archived",
    "type": "Type",
    "all_types": "All types",
    "apply": "Show",
    "empty_filtered": "Nothing matches this filter",
    "empty_archive": "Nothing is archived",
    "restore": "Restore",
    "restored": "Restored",
    "delete": "Delete",
    "ask_delete": "Delete for good?",
    "cancel": "Cancel",
    "deleted": "Deleted",
}
PREFERENCES = {
    **_SHARED,
    "type": "Type",
    "all_notifications": "All notifications",
    "required": "Always on, so that you don't miss it",
    "saved": "Saved",
    "mutes": "Muted subjects",
    "watches": "Watched subjects",
    "unwatch": "Unwatch",
    "muted": "Muted",
    "search": "Search",
    "no_matches": "No matches",
    "no_preferences": "There is nothing to set yet.",
    "needs_script": "These settings need JavaScript.",
}
# For the preferences, where there is a channel.
TIMING = {
    "timing": "When to notify you",
    "every_item": "As it happens",
    "every_day": "Daily",
    "every_week": "Weekly",
    "weekday": "Day of the week",
    "time": "Time of day",
    "next_mail": "Next email: {time} at the earliest",
    "no_mail": "You have turned email off.",
    "quiet_hours": "Quiet hours",
    "quiet_from": "From",
    "quiet_until": "Until",
    "zone": "Time zone",
    "use_zone": "Use {zone}",
}
BADGE = {"overflow": "99+", "count_unread": "{count} unread"}
WATCH_BUTTON = {
    **{name: _SHARED[name] for name in ("error", "no_answer", "signed_out")},
    "watch": "Watch",
    "mute_subject": "Mute",
    "watched_above": "Watched as part of {name}",
    "muted_above": "Muted as part of {name}",
    "cannot_watch": "You can no longer watch this.",
    "too_many": "You have too many of these. Remove some in your settings.",
}
# For the bell and the preferences, where there is a WebPush channel.
PUSH = {
    "push": "Push notifications in this browser",
    "push_blocked": "Blocked. Allow notifications for this site in your browser's settings.",
    "push_unsupported": "Not available here. On an iPhone, add the site to your Home Screen.",
}
LABELS = {**BELL, **INBOX, **PREFERENCES, **TIMING, **BADGE, **WATCH_BUTTON, **PUSH}

SINGULARS = {
    "title_unread": "Notifications, {count} unread",
    "count_unread": "{count} unread",
    "burst": "{count} new notification",
}
# Between them, these take every plural form of every catalogue. dom.js has the same numbers.
_SAMPLE_COUNTS, _LARGE_COUNT = (1, 2, 3, 11), 100


def translate(wanted: Mapping[str, str], words: Words, given: Mapping[str, str]) -> dict[str, str]:
    """Translate the labels for the browser. Other plural forms have names such as ``burst:2``."""
    labels = {"language": words.language}
    for name, english in wanted.items():
        if name in given:
            labels[name] = given[name]
        elif name in SINGULARS:
            labels[name] = counted(name, words, _LARGE_COUNT)
            forms = {f"{name}:{count}": counted(name, words, count) for count in _SAMPLE_COUNTS}
            labels.update({key: form for key, form in forms.items() if form != labels[name]})
        else:
            labels[name] = words.gettext(english)
    return labels


def counted(name: str, words: Words, count: int) -> str:
    return words.ngettext(SINGULARS[name], LABELS[name], count)


def unread_in_words(name: str, words: Words, given: Mapping[str, str], count: int) -> str:
    return given.get(name, counted(name, words, count)).replace("{count}", str(count))
