"""Settings as people type them, and the docs that describe them."""

import re

import pytest
from scrapy.settings import Settings

from crawlproject.options import Options, SettingError, unknown_names
from crawlproject.options.profile import WEB


def read(**settings):
    return Options.read(Settings(settings), WEB)


@pytest.mark.parametrize(
    ("value", "patterns"),
    [
        (r"/\d{1,3}/", [r"/\d{1,3}/"]),
        ("[0]", ["[0]"]),
        ('["a,b", "c"]', ["a,b", "c"]),
        (("a", re.compile("b")), ["a", "b"]),
        (re.compile("b"), ["b"]),
        ("", []),
    ],
)
def test_patterns(value, patterns):
    assert [pattern.pattern for pattern in read(CRAWL_DENY=value).frontier.scope.deny] == patterns


@pytest.mark.parametrize("value", [".gr,.рф", " *.GR , рф. ", [".gr", ".xn--p1ai"]])
def test_suffixes(value):
    assert read(CRAWL_SCOPE=value).frontier.scope.suffixes == [".gr", ".xn--p1ai"]


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("CRAWL_STRATEGY", "page-rank", "'pagerank'"),
        ("CRAWL_STRATEGY", "no.such.Class", "cannot be loaded"),
        ("CRAWL_STRATEGY", "json.JSONDecoder", "not a subclass"),
        ("CRAWL_STRATEGY", "focused", "CRAWL_TOPIC"),
        ("CRAWL_STRATEGY", "historical", "CRAWL_PREVIOUS"),
        ("CRAWL_COVERAGE", "0.9", "rankmass"),
        ("CRAWL_COVERAGE", "90", "0.9 or 90%"),
        ("CRAWL_SCOPE", "domian", "'domain'"),
        ("CRAWL_SCOPE", "https://example.org/", ".gr,.cl"),
        ("CRAWL_POLITENESS_KEY", "IPs", "'ip'"),
        ("CRAWL_MAX_PAGES", "1,000", "whole number"),
        ("CRAWL_MAX_PAGES", 2.5, "whole number"),
        ("CRAWL_MAX_PAGES", "-1", "0 or more"),
        ("DOWNLOAD_DELAY", "0,5", "0.5"),
        ("CRAWL_MAX_WAIT", "nan", "number"),
        ("CRAWL_ALLOW", "(", "regular expression"),
        ("CRAWL_BOOST", "/docs/", "JSON"),
        ("CRAWL_BOOST", {"/docs/": 0}, "above 0"),
        ("CRAWL_ALLOW_NETWORKS", "intranet", "10.0.0.0/8"),
        ("CRAWL_DIR", ["a", "b"], "one path"),
        ("CRAWL_PREVIOUS", ["a", "b"], "one path"),
        ("CRAWL_ASSETS", "please", "True or False"),
        ("CONCURRENT_REQUESTS_PER_DOMAIN", 0, "at least 1"),
        ("DOWNLOAD_SLOTS", {"h.test": {"delay": "slow"}}, "number"),
    ],
)
def test_a_bad_value_is_named_with_a_way_out(name, value, hint):
    with pytest.raises(SettingError, match=f"^{name}.*{re.escape(hint)}"):
        read(**{name: value})


@pytest.mark.parametrize("zero", [0, "0", "0.0", "0%", ""])
def test_a_coverage_of_zero_is_none(zero):
    assert read(CRAWL_COVERAGE=zero, CRAWL_MODE="refresh", CRAWL_DIR="x", CRAWL_BACKEND="redis").coverage == 0


def test_an_empty_flag_has_its_default():
    options = read(CRAWL_ASSETS="", CRAWL_REVISIT_IMPORTANCE="")
    assert (options.assets, options.revisits.by_importance) == (False, True)


def test_an_unknown_name_gets_the_nearest_known_one():
    (warning,) = unknown_names(Settings({"CRAWL_MAXPAGES": 5, "CRAWL_DIR": "x"}))
    assert warning.startswith("CRAWL_MAXPAGES") and warning.endswith("CRAWL_MAX_PAGES?")
