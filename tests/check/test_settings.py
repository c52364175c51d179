import pytest
from scrapy.settings import Settings

from crawlproject.formats.ignores import IgnoreList
from crawlproject.options import Options, SettingError
from crawlproject.options.profile import CHECK


@pytest.mark.parametrize(
    ("entry", "hidden", "shown"),
    [
        ("https://a.test/a", "https://a.test/a#x", "https://a.test/about"),
        ("HTTPS://A.test", "https://a.test/any", "https://a.test.org/"),
        ("https://a.test/a#é", "https://a.test/a#é", "https://a.test/a#b"),
        ("https://a.test/café?x=(1)", "https://a.test/caf%C3%A9?x=(1)", "https://a.test/caf%C3%A9"),
        ("linkedin.com", "https://www.linkedin.com/in/me", "https://a.test/"),
        ("/page?id=3", "https://a.test/page?id=3", "https://a.test/page"),
        ("https://*.a.test/*.pdf", "https://www.a.test/x/y.pdf", "https://www.a.test/xpdf"),
        (r"/v\d{1,2}/.*\.zip$", "https://a.test/v12/x.zip", "https://a.test/v123/x.zip"),
        ("/c++(old", "https://a.test/c++(old", "https://a.test/c"),
    ],
)
def test_ignore_list(entry, hidden, shown):
    assert hidden in IgnoreList([entry])
    assert shown not in IgnoreList([entry])


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("CRAWL_BACKEND", "redis", "one process"),
        ("CRAWL_MODE", "refresh", "checks everything anew"),
        ("CRAWL_DUPLICATES", "True", "skips no link"),
        ("CRAWL_CHECK_IGNORE", "^(a", "not a regular expression"),
        ("CRAWL_CHECK_IGNORE_FILE", "no-such-file", "cannot be read"),
    ],
)
def test_refusals(name, value, words):
    with pytest.raises(SettingError, match=f"{name} is .*{words}"):
        Options.read(Settings({name: value}), CHECK)
