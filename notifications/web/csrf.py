"""Our writes take only JSON, which a page on another origin can't send, so they need no token."""

from __future__ import annotations

import importlib

from flask import Blueprint, current_app, request, session


def exempt(blueprint: Blueprint) -> None:
    if csrf := current_app.extensions.get("csrf"):
        csrf.exempt(blueprint)


def pass_manual_check() -> None:
    """A host's own call of Flask-WTF's ``protect()`` ignores exemptions. Give a POST a token."""
    config = current_app.config
    is_signed = "token" in (request.view_args or ())  # such a URL needs no other
    if not (is_signed or request.mimetype == "application/json"):
        return
    if "csrf" not in current_app.extensions or not config.get("WTF_CSRF_HEADERS"):
        return
    if is_signed:  # a mail provider's POST has none
        request.environ["HTTP_REFERER"] = request.host_url
    # Making a first token changes the session, so don't where the check is likely to be skipped.
    if config["WTF_CSRF_FIELD_NAME"] in session or not config["WTF_CSRF_CHECK_DEFAULT"]:
        header = config["WTF_CSRF_HEADERS"][0].upper().replace("-", "_")
        request.environ[f"HTTP_{header}"] = importlib.import_module(
            "flask_wtf.csrf"
        ).generate_csrf()
