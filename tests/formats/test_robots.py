import base64
import json
import re
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats import robots
from crawlproject.formats.robots import parse, product_token

SITE = "https://h.test"

# Rows of google-spec.jsonl, by line, that we answer otherwise on purpose.
ENCODED = "Google leaves percent-encoding to its caller; section 2.2.2 compares both sides in one encoding"
IMPLICIT = "/robots.txt is implicitly allowed (section 2.2.2)"
DIGITS = "Google cuts AB42bot down to AB. We keep digits, so that MJ12bot obeys its own group and MJ does not"
DIFFERENT = {
    111: ENCODED,
    113: ENCODED,
    114: ENCODED,
    194: IMPLICIT,
    200: IMPLICIT,
    201: DIGITS,
    202: DIGITS,
    203: DIGITS,
    204: IMPLICIT,
    345: IMPLICIT,
}


@pytest.mark.parametrize(
    ("name", "count", "different"),
    [("rfc9309", 42, {}), ("crawler-commons-escapes", 31, {}), ("google-spec", 378, DIFFERENT)],
)
def test_published_cases(data, name, count, different):
    lines = (data / "robots" / f"{name}.jsonl").read_bytes().splitlines()
    rows = {n: row for n, row in enumerate(map(json.loads, lines), 1) if row["kind"] == "standard"}
    wrong = set()
    for n, row in rows.items():
        body = base64.b64decode(row["robots_b64"]) if "robots_b64" in row else row["robots"].encode()
        if parse(body, row["agent"]).allows(row["url"]) != row["allowed"]:
            wrong.add(n)
    assert len(rows) == count
    assert wrong == set(different)


def test_real_files(data):
    with tarfile.open(data / "robots-real" / "protego-sites.tar.gz") as archive:
        parsed = [parse(archive.extractfile(m).read(), "MyBot") for m in archive if m.isfile()]
    assert len(parsed) == 4092
    assert all(0 <= rules.delay <= robots.MAX_DELAY for rules in parsed)
    assert 3800 < sum(rules.allows(SITE + "/") for rules in parsed) < 4092
    assert sum(bool(rules.sitemaps) for rules in parsed) > 2000


@pytest.mark.parametrize(
    ("user_agent", "token"),
    [
        ("MyBot", "MyBot"),
        ("MyCrawler/1.0 (+http://h.test/bot)", "MyCrawler"),
        ("scrapy-crawl-strategies/0.1 (+https://h.test)", "scrapy-crawl-strategies"),
        ("Mozilla/5.0 (compatible; MyBot/1.0; +https://h.test/bot)", "MyBot"),
        ("Mozilla/5.0 (compatible; archive.org_bot +http://h.test/)", "archive.org_bot"),
        ("Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; MJ12bot/1.0)", "MJ12bot"),
        ("Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 MyBot/2", "MyBot"),
        ("Mozilla/5.0 (X11; Linux x86_64; rv:120.0) Gecko/20100101 Firefox/120.0", "Mozilla"),
        ("Mozilla/5.0 (compatible; MSIE 9.0; Windows NT 6.1)", "Mozilla"),
        ("", ""),
    ],
)
def test_product_token(user_agent, token):
    assert product_token(user_agent) == token


@pytest.mark.parametrize(
    ("group", "applies"),
    [
        ("mycrawler", True),
        ("MyCrawler/2.0", True),
        ("*MyCrawler*", True),
        ("other, MyCrawler", True),
        ("Mozilla/5.0 (compatible; MyCrawler/1.0)", True),
        ("*", True),
        ("bot", False),
        ("My", False),
        ("MyCrawler-News", False),
        ("", False),
    ],
)
def test_which_group_applies(group, applies):
    rules = parse(f"User-agent: {group}\nDisallow: /".encode(), "MyCrawler/1.0 (+http://h.test/bot)")
    assert rules.allows(SITE + "/a") != applies


@pytest.mark.parametrize(
    ("lines", "path", "deciding"),
    [
        ("Disallow: /private # why", "/private/a", "Disallow: /private"),
        ("Disallow: /private", "/Private", None),
        ("Disallow:", "/", None),
        ("dissallow /a", "/a", "Disallow: /a"),
        ("Disallow: /", "", "Disallow: /"),
        ("Disallow: /", "/robots.txt", None),
        ("Disallow: /?q", "?q=1", "Disallow: /?q"),
        ("Disallow: /a$", "/a#part", "Disallow: /a$"),
        ("Disallow: /a\nAllow: /a", "/a", "Allow: /a"),
        ("Disallow: /a*\nAllow: /ab", "/ab", "Allow: /ab"),
        ("Disallow: /*.pdf$\nAllow: /a", "/a.pdf", "Disallow: /*.pdf$"),
        ("Disallow: /\nAllow: /d/index.html", "/d/", "Disallow: /"),
        ("Disallow: /\nAllow: /$", "/$x", "Disallow: /"),
        ("Disallow: /a$b", "/a$b", "Disallow: /a$b"),
        ("Disallow: /*?", "/why%3F", None),
        ("Disallow: /a/b", "/a%2Fb", None),
        ("Disallow: /*%2F", "/go?to=%2fa", "Disallow: /*%2F"),
        ("Disallow: /*?to=/a", "/go?to=%2Fa", "Disallow: /*?to=/a"),
        ("Disallow: /caf%E9", "/caf%e9", "Disallow: /caf%E9"),
        ("Disallow: /caf%E9", "/caf%E8", None),
        ("Disallow: /a b", "/a%20b", "Disallow: /a b"),
        ("Disallow: /~a", "/%7Ea", "Disallow: /~a"),
        ("Disallow: //a", "//a", "Disallow: //a"),
        ("Disallow: /\x1b[2J", "/%1B[2J", "Disallow: /%1B[2J"),
        ("Disallow: /a\u2028b", "/a", None),
        ("Disallow: /" + "*a" * 200 + "b$", "/" + "a" * 2000, None),
    ],
)
def test_deciding_rule(lines, path, deciding):
    rules = parse(f"User-agent: *\n{lines}".encode(), "MyBot")
    assert rules.line(SITE + path) == deciding
    assert rules.allows(SITE + path) == (deciding is None or deciding.startswith("Allow"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, end):
    rules = parse(f"User-agent: *{end}Disallow: /é{end}".encode(encoding), "MyBot")
    assert not rules.allows(SITE + "/%C3%A9")
    assert rules.allows(SITE + "/e")


def test_octets_that_are_not_utf8_are_compared_as_they_are():
    assert parse(b"User-agent: *\nDisallow: /\xe9", "MyBot").line(SITE + "/%E9") == "Disallow: /%E9"


@pytest.mark.parametrize(
    ("lines", "delay"),
    [
        ("", 0),
        ("Crawl-delay: 5", 5),
        ("Crawl-delay: .5", 0.5),
        ("Crawl-delay: 1,5", 1.5),
        ("Crawl-delay: 10 seconds", 10),
        ("Crawl-delay: 1e9", 86_400),
        ("Crawl-delay: " + "9" * 5000, 86_400),
        ("Crawl-delay: 7\nCrawl-delay: 2", 7),
        *((f"Crawl-delay: {value}", 0) for value in ("-1", "nan", "inf", "soon", "")),
        ("Request-rate: 1/10", 10),
        ("Request-rate: 30/1m 0600-0845", 2),
        ("Request-rate: 1/2d", 86_400),
        *((f"Request-rate: {value}", 0) for value in ("0/5", "10", "1/", "1e999/1e999")),
        ("Request-rate: 1/10\nCrawl-delay: 3", 10),
        ("Request-rate: 1/2\nCrawl-delay: 3", 3),
        ("Crawl-delay: 1\n\nUser-agent: slow\nCrawl-delay: 3600", 1),
        ("Unknown: x\nUser-agent: other\nCrawl-delay: 4", 4),
        ("Crawl-delay: 9\nDisallow: /a\nUser-agent: MyBot\nDisallow: /b", 0),
    ],
)
def test_delay(lines, delay):
    assert parse(f"User-agent: *\n{lines}".encode(), "MyBot").delay == delay


def test_sitemaps_belong_to_no_group():
    body = b"Sitemap: /a.xml\nUser-agent: other\nDisallow: /\nSitemap: https://h.test/b.xml\nsitemap:/a.xml"
    assert parse(body, "MyBot").sitemaps == ["/a.xml", "https://h.test/b.xml"]


@pytest.mark.parametrize(("lost", "allowed"), [(0, True), (1, False), (6, False)])
def test_a_line_cut_by_the_size_limit_is_dropped(lost, allowed):
    start, last = b"User-agent: *\nDisallow: /\n#", b"\nAllow: /public"
    body = start.ljust(robots.MAX_SIZE - len(last) + lost) + last + b"\nAllow: /late\n"
    rules = parse(body, "MyBot")
    assert robots.MAX_SIZE >= 500 * 1024
    assert rules.allows(SITE + "/public") == allowed
    assert not rules.allows(SITE + "/late")


PIECES = [b"User-agent:", b"*", b"Allow:", b"Disallow:/", b"Crawl-delay:", b"Request-rate:", b"Sitemap:"]
PIECES += [b"\nUser-agent: *\n", b"\n", b"\r", b"/", b"%", b"%2f", b"$", b"?", b"1", b"0", b"e9", b"\xff\xfe"]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=40), st.text(), st.text())
def test_nothing_raises(pieces, user_agent, path):
    rules = parse(b"".join(pieces), user_agent)
    assert 0 <= rules.delay <= robots.MAX_DELAY
    assert (rules.line(SITE + path) or "").isprintable()


@given(
    st.lists(st.tuples(st.booleans(), st.text("ab/*", max_size=4), st.sampled_from(["", "$"])), max_size=8),
    st.lists(st.text("ab/", max_size=5), min_size=5, max_size=10),
)
def test_agrees_with_a_plain_reading_of_the_rfc(rules, paths):
    lines = [f"{'Allow' if allow else 'Disallow'}: /{pattern}{end}" for allow, pattern, end in rules]
    parsed = parse("\n".join(["User-agent: *", *lines]).encode(), "MyBot")
    for path in paths:
        matches = [(len(p + end), a) for a, p, end in rules if re.match(p.replace("*", ".*") + end, path)]
        assert parsed.allows(f"{SITE}/{path}") == max(matches, default=(0, True))[1]
