"""The card of the preferences page on which a user says when mail may come."""

from contextlib import closing
from datetime import time

import pytest
from playwright.sync_api import expect

from .conftest import Site
from .people import PHONE, PREFERENCES, Person, document


@pytest.fixture(scope="module")
def mail_site(browser, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("mail"), background=False)
    with closing(site.host), site.gunicorn(env={"TEST_EMAIL": "1"}, background=False) as server:
        site.port = server.port
        yield site


@pytest.fixture
def person(browser, mail_site, stack):
    def make(**options):
        options = {"timezone_id": "Europe/Berlin", **options}
        return stack.enter_context(closing(Person(browser, mail_site, mail_site.port, **options)))

    return make


def saved(me):
    names = ("every", "weekday", "starts", "ends", "timezone")
    return {each["channel"]: [each[n] for n in names] for each in me.call("export")["timing"]}


def comes_to(tab, me, wanted):
    tab.wait_for(lambda: saved(me) == wanted)


@pytest.mark.long
def test_first_choice_gets_the_browsers_zone_and_other_tabs_follow(me):
    other, tab = me.open(document(PREFERENCES)), me.open(document(PREFERENCES))
    expect(tab.part("zone")).to_have_value("UTC")
    expect(tab.part("use-zone")).to_have_text("Use Europe/Berlin")
    expect(tab.part("at")).to_be_hidden()
    tab.part("every").select_option("week")
    tab.part("weekday").select_option(label="Friday")
    tab.part("at").select_option("17:30")
    comes_to(tab, me, {"email": ["week", 4, "17:30:00", None, "Europe/Berlin"]})
    for each in (tab, other):
        expect(each.part("next")).to_contain_text("Friday")
        expect(each.part("next")).to_contain_text("5:30")
        expect(each.part("zone")).to_have_value("Europe/Berlin")
        expect(each.part("use-zone")).to_be_hidden()
    assert tab.violations() == []


def test_quiet_hours_by_keyboard_and_the_next_mail_waits_for_their_end(me):
    me.call("set_timing", "email", "day", at=time(6, 45), timezone="Asia/Kathmandu")
    tab = me.open(document(PREFERENCES))
    expect(tab.part("at")).to_have_value("06:45")
    tab.part("quiet-switch").press("Space")
    tab.press("Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowDown")
    daily = ["day", 0, "06:45:00", None, "Asia/Kathmandu"]
    comes_to(tab, me, {"email": daily, None: [None, None, "22:00:00", "08:30:00", daily[-1]]})
    expect(tab.part("next")).to_contain_text("8:30")
    expect(tab.part("end").locator("option[value='22:00']")).to_have_count(0)
    tab.part("use-zone").click()
    daily[-1] = "Europe/Berlin"
    comes_to(tab, me, {"email": daily, None: [None, None, "22:00:00", "08:30:00", daily[-1]]})
    tab.part("quiet-switch").click()
    comes_to(tab, me, {"email": daily})


def test_zone_that_the_site_knows_is_shown_and_stays_the_sites_to_change(me):
    me.set_cookie("user", user := f"tokyo-{me.user}")
    me.user = user
    tab = me.open(document(PREFERENCES))
    expect(tab.part("zone")).to_have_value("Asia/Tokyo")
    tab.part("every").select_option("day")
    comes_to(tab, me, {"email": ["day", 0, "08:00:00", None, None]})
    me.call("set_preference", None, "email", False)
    expect(tab.part("next")).to_have_text("You have turned email off.")


@pytest.mark.parametrize(
    ("locale", "day", "at"), [("de", "Montag", "08:00"), ("ar", "الاثنين", "ص")]
)
def test_it_speaks_the_pages_language_and_fits_a_phone(person, locale, day, at):
    me = person(locale="en-US", **PHONE)
    me.set_cookie("locale", locale)
    me.call("set_timing", "email", "week", timezone="America/Argentina/Buenos_Aires")
    me.call("set_quiet_hours", time(22), time(7), timezone="Asia/Tokyo")
    tab = me.open(document(PREFERENCES))
    expect(tab.part("weekday").locator(":checked")).to_have_text(day)
    expect(tab.part("at").locator(":checked")).to_contain_text(at)
    expect(tab.part("next")).to_contain_text(day)
    expect(tab.part("quiet-zone")).to_have_text("Asia/Tokyo")
    assert tab.overflows() == []


def test_choice_that_fails_is_taken_back_and_can_be_tried_again(me):
    tab = me.open(document(PREFERENCES))
    expect(tab.part("timing")).to_be_visible()
    tab.stop_the_server().part("every").select_option("day")
    expect(tab.says("The server did not answer.").part("every")).to_have_value("")
    tab.page.unroute_all()
    tab.part("retry").click()
    comes_to(tab, me, {"email": ["day", 0, "08:00:00", None, "Europe/Berlin"]})
    expect(tab.part("every")).to_have_value("day")


@pytest.mark.parametrize("broken", ["form.js", "timing"])
def test_card_that_failed_to_load_can_be_tried_again_and_goes_with_its_account(me, broken):
    me.break_route(broken)
    tab = me.open(document(PREFERENCES)).says("Something went wrong.")
    me.break_route(None)
    tab.part("retry").click()
    expect(tab.says("").part("every")).to_be_visible()
    me.sign_out()
    tab.part("every").select_option("day")
    expect(tab.part("timing")).to_be_hidden()
