"""Which validators are worth sending back, and the settings of a refresh."""

import re

import pytest
from scrapy.settings import Settings

from crawlproject.formats import caching
from crawlproject.frontier.hosts import Hosts, PolitenessSettings
from crawlproject.options import Options, SettingError
from crawlproject.options.profile import WEB
from crawlproject.revisit.conditions import Conditions

DATE, NOW = "Mon, 05 Jan 2015 10:00:00 GMT", 1_420_452_000.0


@pytest.mark.parametrize("tag", ['"a"', 'W/"a"', "unquoted", '"a b"'])
def test_a_usable_tag_goes_back_as_it_came(tag):
    assert caching.etag(f" {tag} ") == tag


@pytest.mark.parametrize("tag", ["", '""', 'W/""', "*", '"\xe9"', '"a\r\nb"', "x" * 2000])
def test_any_other_tag_is_dropped(tag):
    assert caching.etag(tag) == ""


@pytest.mark.parametrize(
    ("value", "is_kept"),
    [
        (DATE, True),
        ("Sunday, 04-Jan-15 10:00:00 GMT", True),
        ("Mon, 05 Jan 2015 11:00:00 GMT", False),  # it would hide the edits of the next hour
        ("Fri, 01 Jan 2100 00:00:00 GMT", False),
        ("Thu, 01 Jan 1970 00:00:01 GMT", False),
        ("Mon, 45 Jan 2015 10:00:00 GMT", False),
        ("yesterday", False),
    ],
)
@pytest.mark.parametrize("date", [DATE, "", "Sat, 02 Jan 2100 00:00:00 GMT"])
def test_dates(value, is_kept, date):
    assert caching.last_modified(value, date, NOW) == (value if is_kept else "")


@pytest.mark.parametrize(
    ("tag", "bare"),
    [
        *((f'"a{suffix}"', '"a"') for suffix in ("-gzip", "-br", ";gzip", "--gzip", "-zstd", "-br-gzip", ":gzip")),
        ('W/"a-gzip"', 'W/"a"'),
        ('"a"-gzip', '"a"'),
        ("a-gzip", "a"),
        ('"a-gzipped"', '"a-gzipped"'),
        ('"-gzip"', '"-gzip"'),
    ],
)
def test_a_codings_suffix_is_taken_off(tag, bare):
    assert caching.without_coding(tag) == bare
    assert caching.is_same_tag(tag, bare)


@pytest.mark.parametrize(
    ("tag", "modified", "kept"),
    [
        ('"54aa609f-1f4"', "Mon, 05 Jan 2015 09:59:59 GMT", (True, True)),
        ('"hash"', DATE, (True, False)),  # a second edit within this second would keep the date
        ('W/"54aa60a0-1f4"', DATE, (False, False)),  # and nginx's tag too, if the size stays
        ('"1-1f4"', "Thu, 01 Jan 1970 00:00:01 GMT", (False, False)),
        ('"1f4-f4240-gzip"', "Thu, 01 Jan 1970 00:00:01 GMT", (False, False)),
        ('"f4865700-1f4"', "Fri, 01 Jan 2100 00:00:00 GMT", (True, False)),
    ],
)
@pytest.mark.parametrize("date", [DATE, ""])
def test_validators_that_could_hide_an_edit_are_dropped(tag, modified, kept, date):
    assert tuple(map(bool, caching.validators(tag, modified, date, NOW + 0.5))) == kept


def test_a_form_that_keeps_failing_is_left_out_but_tried_now_and_then():
    hosts = Hosts(PolitenessSettings(), lambda: NOW)
    conditions, site, known = Conditions(hosts), hosts.site("http://a.test"), caching.Validators('"a"', "")
    for _ in range(3):
        conditions.refused(site, conditions.choose(site, known))
    (tried,) = filter(None, [conditions.choose(site, known) for _ in range(100)])
    conditions.confirmed(site, tried)
    assert conditions.choose(site, known).headers == {"If-None-Match": '"a"'}


@pytest.mark.parametrize(("value", "seconds"), [("60", 60), ("60, 5", 60), ("", 0), ("-1", 0), ("old", 0)])
def test_ages(value, seconds):
    assert caching.age(value) == seconds


@pytest.mark.parametrize(
    ("control", "expires", "seconds"),
    [
        ("public, max-age=60", "Mon, 05 Jan 2015 11:00:00 GMT", 60),
        ("s-maxage=60", "", 0),
        ("max-age=60, no-cache", "", 0),
        ("max-age=-1", "", 0),
        ("max-age=" + "9" * 400, "", caching.MAX_LIFETIME),
        ("", "Mon, 05 Jan 2015 11:00:00 GMT", 3600),
        ("", "0", 0),
    ],
)
def test_lifetimes(control, expires, seconds):
    assert caching.lifetime(control, expires, DATE) == seconds


def read(**settings):
    return Options.read(Settings({"CRAWL_DIR": "crawl", **settings}), WEB)


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"CRAWL_MODE": "refesh"}, "'refresh'"),
        ({"CRAWL_MODE": "refresh", "CRAWL_DIR": None}, "needs CRAWL_DIR"),
        ({"CRAWL_MODE": "watch", "CRAWL_MAX_PAGES_PER_HOST": 5}, "CRAWL_MAX_PAGES_PER_HOST"),
        ({"CRAWL_REVISIT": "unifrom"}, "'uniform'"),
        ({"CRAWL_REVISIT": "json.JSONDecoder"}, "not a subclass"),
        ({"CRAWL_REVISIT_MIN": "often"}, "30min"),
        ({"CRAWL_REVISIT_MIN": "2d", "CRAWL_REVISIT_MAX": "1d"}, "above CRAWL_REVISIT_MAX"),
        ({"CRAWL_REVISIT_MAX": '{"/news/": "soon"}'}, "30min"),
        ({"CRAWL_REVISIT_MAX": '{"(": "1d"}'}, "regular expression"),
        ({"CRAWL_REVISIT_MAX": "{/news/: 1d}"}, "JSON"),
        ({"CRAWL_WATCH_RATE": "100"}, "1000/d"),
        ({"CRAWL_IGNORE": "div["}, "CSS selector"),
    ],
)
def test_a_bad_setting_is_named_with_a_way_out(settings, hint):
    with pytest.raises(SettingError, match=f"^{next(iter(settings))}.*{re.escape(hint)}"):
        read(**settings)


def test_a_watchs_default_least_interval_gives_way_to_the_users_greatest():
    rules = read(CRAWL_MODE="watch", CRAWL_REVISIT_MIN={"/news/": "1min"}, CRAWL_REVISIT_MAX="10min").revisits
    assert rules.intervals("http://a.test/") == pytest.approx((600 / 86_400,) * 2)
