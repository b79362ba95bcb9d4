"""All that a plain inbox can do without. The core knows these only as ``Feature``s."""

from ..feature import Feature
from .actions import Actions
from .announcements import Announcements
from .archive import Archive
from .devices import Devices
from .groups import Groups
from .mutes import Mutes
from .outbox import Outbox
from .preferences import Preferences
from .schedule import Schedule
from .timing import Timing
from .watches import Watches
from .workspaces import Workspaces

FEATURES: tuple[Feature, ...] = (
    Schedule(),
    Archive(),
    Groups(),
    Preferences(),
    Mutes(),
    Watches(),
    Announcements(),
    Workspaces(),
    Actions(),
    Outbox(),
    Timing(),
    Devices(),
)
