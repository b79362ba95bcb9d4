"""What the server renders for the inbox and the preferences."""

import html
import re

import pytest
import sqlalchemy as sa
from flask import render_template_string

from notifications import Actor, ConfigurationError

from .support.postgres import sql

pytestmark = pytest.mark.databases("sqlite")

INBOX = "{{ notification_inbox() }}"
MARKUP = "'\"><script>&amp;</script>"


def render(host, query="", source=INBOX):
    with host.app.test_request_context(f"/?{query}", headers={"X-User": "1"}):
        return render_template_string(source)


def titles(page):
    return [html.unescape(title) for title in re.findall(r'<bdi part="title">([^<]+)', page)]


def test_inbox_has_only_the_users_own_items_and_no_menu_without_types(host):
    host.send(1, "mine")
    host.send(2, "theirs")
    assert titles(page := render(host)) == ["mine"]
    assert "<select" not in page


def test_users_text_and_the_query_stay_text(host):
    host.notifier.add_type(MARKUP, label=MARKUP)
    host.notifier.action(MARKUP, "go", label=MARKUP)(lambda user_id, item: None)
    actor = Actor(2, "<<", avatar=f"/{MARKUP}")
    host.send(1, MARKUP, body=MARKUP, type=MARKUP, url=f"/{MARKUP}", actor=actor)
    page = render(host, "%22%3E%3Cscript%3E=%22%3E%3Cscript%3E")
    assert (titles(page), page.count("<script")) == ([MARKUP], 1)


def test_script_url_in_a_row_written_past_the_api_is_no_link_and_no_picture(host):
    host.send(1, "a", url="/plain", actor=Actor(2, "Ann", "/face"))
    sql(host.url, "UPDATE notifications SET url = ' JavaScript:void 0'")
    sql(host.url, "UPDATE notifications SET actors = replace(actors, '/face', 'javascript:void 0')")
    assert "void" not in render(host)


@pytest.mark.parametrize(
    "query", ["before=x", "before=-1", f"before={'9' * 30}", "type=%00", "type=other", "unread=no"]
)
def test_query_that_makes_no_sense_is_ignored(host, query):
    host.send(1, "a")
    assert titles(render(host, query)) == ["a"]


@pytest.mark.databases("sqlite", "psycopg2", "pymysql")
def test_inbox_that_fails_says_so_and_leaves_the_hosts_writes_to_commit(host, caplog):
    @sa.event.listens_for(host.engine, "before_cursor_execute", retval=True)
    def fail_to_list(connection, cursor, statement, parameters, *rest):
        return ("SELECT * FROM gone", ()) if "title" in statement else (statement, parameters)

    with host.app.test_request_context(headers={"X-User": "1"}):
        host.db.session.execute(sa.insert(host.Order))
        assert 'role="status">Something went wrong.' in render_template_string(INBOX)
        host.db.session.commit()
    assert "The inbox could not use the database" in caplog.text
    assert sql(host.url, "SELECT count(*) FROM orders") == [(1,)]


@pytest.mark.parametrize("tag", ["notification_inbox", "notification_preferences"])
def test_page_takes_any_tags_labels_and_names_a_misspelt_one(host, tag):
    page = render(host, source=f"{{{{ {tag}(labels={{'burst': 'x', 'retry': 'Again'}}) }}}}")
    assert '"retry":"Again"' in page
    with pytest.raises(ConfigurationError, match=rf"{tag}\(\) has no label 'titel'"):
        render(host, source=f"{{{{ {tag}(labels={{'titel': 'x'}}) }}}}")
