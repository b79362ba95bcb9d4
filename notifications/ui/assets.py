"""The bell's files, under a path that changes whenever one of them does."""

from __future__ import annotations

import gzip
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, request

from ..state import NAME
from ..web.replies import Refusal

ENDPOINT = f"{NAME}.static"
# Not from the mimetypes module: on Windows it may call .js text/plain, which no browser runs.
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_FOLDER = Path(__file__).with_name("static")


def add_route(blueprint: Blueprint) -> None:
    # The version is a folder, not a query, so that a module's relative imports carry it too.
    blueprint.add_url_rule("/static/<version>/<path:filename>", "static", _serve)
    blueprint.url_defaults(_add_version)


def _add_version(endpoint: str, values: dict[str, Any]) -> None:
    if endpoint == ENDPOINT:
        values.setdefault("version", _version())


def _serve(version: str, filename: str) -> Response:
    if filename not in _filenames():
        raise Refusal(404, "not-found", "There is no such file.")
    # By the version, a page from before a deploy knows not to mix this file with its own.
    headers = {"Vary": "Accept-Encoding", "Notifications-Version": _version()}
    response = Response(mimetype=_TYPES[Path(filename).suffix], headers=headers)
    if request.accept_encodings["gzip"]:
        response.data, response.content_encoding = _compressed(filename), "gzip"
    else:
        response.data = _read(filename)
    # During a deploy a page may ask for another version, under whose name this must not be kept.
    current = version == _version()
    response.headers["Cache-Control"] = "max-age=31536000, immutable" if current else "no-store"
    return response


@cache
def _filenames() -> list[str]:
    files = (file.relative_to(_FOLDER) for file in _FOLDER.rglob("*") if file.suffix in _TYPES)
    return sorted(file.as_posix() for file in files)


@cache
def _read(filename: str) -> bytes:
    return (_FOLDER / filename).read_bytes()


@cache
def _compressed(filename: str) -> bytes:
    return gzip.compress(_read(filename), mtime=0)


@cache
def _version() -> str:
    return hashlib.sha256(b"".join(map(_read, _filenames()))).hexdigest()[:12]
