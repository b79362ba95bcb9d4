"""Spells a domain in ASCII."""

from __future__ import annotations


def to_ascii(domain: str) -> str:
    """By IDNA 2008. Python's own codec turns straße.example into strasse.example, another domain.

    It raises ``UnicodeError`` for what is no domain.
    """
    if domain.isascii():
        return domain
    import idna  # whose tables are large

    return idna.encode(domain, uts46=True).decode()
