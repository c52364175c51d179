import json
import random
import re
from random import Random

import pytest
from ada_url import URL

from crawlproject.formats import urls

BASE = "http://h.test/d/page?q=1"


def address(href):
    return urls.address(urls.resolve(href, BASE))


def test_resolves_as_browsers_do(data):
    lines = (data / "urls/wpt-http.jsonl").read_bytes().splitlines()
    cases = [json.loads(line) for line in lines]
    assert len(cases) == 442
    assert [case for case in cases if urls.resolve(case["input"], case["base"]) != case["href"]] == []


@pytest.mark.parametrize(
    ("href", "encoding", "expected"),
    [
        ("/é?é#é", "utf-8", "/%C3%A9?%C3%A9#%C3%A9"),
        ("/é?é#é", "cp1252", "/%C3%A9?%E9#%C3%A9"),
        ("/#?é", "cp1252", "/#?%C3%A9"),
        ("/?a=я&b=%41", "cp1251", "/?a=%FF&b=%41"),
        ("/?я", "cp1252", "/?%26%231103%3B"),
        ("/?表", "cp932", "/?%95\\"),
        ("/?é", "utf-16-le", "/?%C3%A9"),
        ("/?é", "no-such-codec", "/?%C3%A9"),
        ("/\ud800", "utf-8", "/%EF%BF%BD"),
    ],
)
def test_only_the_query_is_in_the_encoding_of_the_page(href, encoding, expected):
    assert urls.resolve(href, BASE, encoding) == "http://h.test" + expected


def test_a_huge_international_host_is_malformed():
    assert urls.resolve("http://" + "é" * 5_000) is None
    assert urls.resolve("http://h.test/" + "é" * 5_000) is not None


@pytest.mark.parametrize(
    ("href", "expected"),
    [
        ("HTTP://H.test.:80/a/../b#x", "/b"),
        ("http://user:p%40ss@h.test/a@b./", "/a@b./"),
        ("/a;jsessionid=1F.node-1?x=1", "/a?x=1"),
        ("/a;JSESSIONID=1;v=2/b", "/a;v=2/b"),
        ("/a/b/..;jsessionid=1", "/a/"),
        ("/?utm_source=a&utm_medium=b", "/"),
        ("/?gclid=1&b=2&fbclid=3&a=1&PHPSESSID=4", "/?b=2&a=1"),
        ("/a b?c d", "/a%20b?c%20d"),
    ],
)
def test_address_drops_what_chooses_no_content(href, expected):
    assert address(href) == "http://h.test" + expected


@pytest.mark.parametrize(
    "path",
    [
        "/?",
        "/?a=&&b",
        "/%7e%2f",
        "/a;v=1",
        "/?sid=1&sessionid=2&ref=3&source=4&utm=5",
        "/?not_utm_source=1&gclid_help=2",
        "/?next=/a?utm_source=1",
        "/?utm_source=a;page=2",
        "/utm_source=a",
    ],
)
def test_address_keeps_the_rest_as_written(path):
    assert address(path) == "http://h.test" + path


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/%7euser", "/~user", True),
        ("/%c3%a9", "/é", True),
        ("/?%41=%2f", "/?A=%2F", True),
        ("http://bücher.test/", "http://xn--bcher-kva.test/", True),
        ("http://h.test.:81/", "http://h.test:81/", True),
        ("/A", "/a", False),
        ("/a%26b", "/a&b", False),
        ("/a%2Bb", "/a+b", False),
        ("/a%2Fb", "/a/b", False),
        ("/%2541", "/%41", False),
        ("/?a=1&a=2", "/?a=2&a=1", False),
        ("/a", "/a/", False),
        ("http://h.test/", "https://h.test/", False),
    ],
)
def test_key(one, other, same):
    assert (urls.key(address(one)) == urls.key(address(other))) is same


def test_keys_are_stable():
    """Stored crawls depend on it. The first is XXH3's published value for no input."""
    assert urls.key("") == 0x2D06800538D394C2
    assert urls.key("https://example.org/") == 0x8E2C3C2914C7CB49


@pytest.mark.parametrize(
    ("url", "origin", "hostname"),
    [
        ("https://h.test:8443/a", "https://h.test:8443", "h.test"),
        ("HTTPS://User:p@ss@H.Test.:443", "https://h.test", "h.test"),
        ("http://h.test:443/", "http://h.test:443", "h.test"),
        ("http://h.test?a=b@c/d", "http://h.test", "h.test"),
        ("http://h#a/b", "http://h", "h"),
        ("http://[::1]:81/", "http://[::1]:81", "::1"),
        ("http://bücher.test/", "http://xn--bcher-kva.test", "xn--bcher-kva.test"),
        ("http://h.test:99999/", "http://h.test:99999", "h.test"),
        ("ftp://h.test:21/a", "ftp://h.test", "h.test"),
        ("s3://b/key", "s3://b", "b"),
        ("data:text/html,http://h.test/", "", ""),
        ("file:///a/b", "", ""),
        ("file://h.test/a", "", ""),
        ("about:blank", "", ""),
        ("", "", ""),
    ],
)
def test_origin_and_hostname(url, origin, hostname):
    assert urls.origin(url) == urls.origin(origin) == origin
    assert urls.hostname(url) == urls.hostname(origin) == hostname


@pytest.mark.parametrize(
    ("hostname", "domain"),
    [
        ("a.b.example.org", "example.org"),
        ("www.example.co.uk", "example.co.uk"),
        ("www.user.github.io", "user.github.io"),
        ("a.b.xn--55qx5d.cn", "b.xn--55qx5d.cn"),
        ("a.b.site.test", "site.test"),
        ("co.uk", "co.uk"),
        ("localhost", "localhost"),
        ("127.0.0.1", "127.0.0.1"),
        ("::ffff:127.0.0.1", "::ffff:127.0.0.1"),
        ("", ""),
    ],
)
def test_registered_domain(hostname, domain):
    assert urls.registered_domain(hostname) == domain


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://us%65r:p%40:ss@h.test/", ("user", "p@:ss")),
        ("http://token@h.test", ("token", "")),
        ("http://:secret@h.test", ("", "secret")),
        ("http://:@h.test/", None),
        ("http://h.test/a:b@c", None),
        ("mailto:a@h.test", None),
    ],
)
def test_credentials(url, expected):
    assert urls.credentials(url) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<GET https://u:p@ss@h.test/a@b> redis://:p@r:1", "<GET https://h.test/a@b> redis://r:1"),
        ("http://a.test/?to=http://u:p@b.test", "http://a.test/?to=http://b.test"),
        ("http://u:p/a#s?s@h.test/", "http://h.test/"),
        ("//u:p@h.test", "//h.test"),
        ("http:u:p@h.test http:\\\\u:p@h.test", "http:h.test http:\\\\h.test"),
        ("http://h.test:81/@user", None),
        ("http://[::1]:81/@user", None),
        ("http://h.test/a//b@c", None),
        ("http://h.test?mail=a@b.test", None),
        ("http://h.test failed, so tell a@b.test", None),
    ],
)
def test_redact(text, expected):
    assert urls.redact(text) == (expected or text)


@pytest.mark.parametrize("unit", ["http:", "=http:", "://a:", "//"])
def test_redact_does_not_hang(unit):
    text = unit * 100_000 + " @"
    assert urls.redact(text) == text


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (b" next#part ", "http://h.test/d/next#part"),
        ("/café?é".encode(), "http://h.test/caf%C3%A9?%C3%A9"),
        (b"/caf\xe9 x?\xe9%41", "http://h.test/caf%E9%20x?%E9%41"),
        ("//bücher.test".encode(), "http://xn--bcher-kva.test/"),
        (b"//b\xfccher.test", "http://xn--bcher-kva.test/"),
        (b"\\\\other.test\\a", "http://other.test/a"),
        (b"http://[", None),
        (b"", None),
    ],
)
def test_location(header, expected):
    assert urls.location(header, BASE) == expected


def test_any_text_gives_a_safe_and_settled_address_or_none():
    pieces = [
        *"/\\?#@:.;&=%[] \t\r\n\0\x7fé表\ud800a1",
        "http://",
        "//",
        "..",
        "%2e",
        "xn--",
        "utm_a=",
        ";jsessionid=",
    ]
    generator = random.Random(1)
    for _ in range(20_000):
        href = "".join(generator.choices(pieces, k=generator.randrange(10)))
        assert 0 <= urls.key(href) < 2**64
        urls.registered_domain(urls.hostname(href))
        urls.credentials(href)
        urls.redact(href)
        urls.location(href.encode(errors="surrogatepass"), BASE)
        if found := urls.link(href, BASE, generator.choice(["utf-8", "cp1252", "iso2022_jp"])):
            assert re.fullmatch(r'[!"$-~]+', found), href
            assert urls.link(found) == found, href
            assert found.startswith(urls.origin(found) + "/"), href


def test_a_url_that_skips_the_parser_is_one_that_it_would_not_change():
    rng = Random(0)
    hosts = ["a", "a.test", "A.test", "xn--a.test", "a.xn--b", "a.0x7f", "a.1", "a..b", "a.", "-a-.b", "1a.b"]
    hosts += ["10.0.0.1", "010.0.0.1", "1.2.3.256", "1.2.3", "255.249.199.0", "u@a.test", "a_b.test", "a" * 300]
    ports = ["", "", ":80", ":443", ":8080", ":080", ":0", ":59999", ":65536", ":"]
    pieces = [*"/////ab_~+,-.", ".", "..", "%2e", "\\", " ", "é", "^", "\n", "?", "#"]
    skipped = 0
    for _ in range(10_000):
        path = "".join(rng.choices(pieces, k=rng.randrange(5)))
        url = f"{rng.choice(['http', 'https'])}://{rng.choice(hosts)}{rng.choice(ports)}/{path}"
        if urls._RESOLVED.fullmatch(url):
            skipped += 1
            assert URL(url).href == url
    assert skipped > 300
