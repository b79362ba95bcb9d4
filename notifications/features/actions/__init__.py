"""Actions: an item's buttons, and the handlers that they run."""

from __future__ import annotations

from flask import Blueprint, Flask

from ...feature import Feature
from ...inbox.prune import Pruner
from . import routes
from .clicks import DeleteStaleClicks


class Actions(Feature):
    def prune(self, pruner: Pruner) -> None:
        pruner.commit(DeleteStaleClicks())

    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        routes.add_route(blueprint)
