"""Bare applications, for tests of how the extension is wired in."""

from flask import Flask


def bare_app(url="sqlite://", **config):
    app = Flask(__name__)
    app.config.update(SECRET_KEY="test", SQLALCHEMY_DATABASE_URI=url, **config)
    return app
