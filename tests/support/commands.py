"""Runs `flask notifications` in this process, or in one of its own."""

import sys

from .host import host_environment
from .programs import Program

FLASK = [sys.executable, "-m", "flask"]


def run(app, *args):
    """Click's result. An exception that would be a traceback fails the test."""
    return app.test_cli_runner().invoke(args=["notifications", *args], catch_exceptions=False)


def flask(url, *args, env=None, constants=None, background=None, **popen):
    """`flask notifications` for the test host, in a process of its own."""
    settings = {"constants": constants or {}, "background": background}
    env = {**host_environment(url, **settings), **(env or {})}
    return Program([*FLASK, "notifications", *args], env=env, **popen)
