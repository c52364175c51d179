import random

import pytest

from crawlproject.formats import css
from crawlproject.formats.document import Document

FOLDER = "http://h.test/css/"
URL = FOLDER + "site.css"


def references(body, url, content_type=""):
    return Document(url, body, content_type).style_references()


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("a{background:url(a),URL( 'b' ),url(\"c\"),url( d ),url(a)}", ["a", "b", "c", "d"]),
        ("@import 'a';@IMPORT\"b\" screen;@import url(c);@import /**/ url('d');", ["a", "b", "c", "d"]),
        ("@import 'a' supports(content:'no');b{content:'no'}", ["a"]),
        ("a{b:image-set('a' 1x,url(b) 2x,'c' type('image/avif'));content:'no'}", ["a", "b", "c"]),
        ("a{b:-webkit-image-set(url('a') 1x,\"b\" 2x)}", ["a", "b"]),
        ("@font-face{src:local('no'),url(a.eot?#iefix) format('no')}", ["a.eot?"]),
        ("/* url(no) */a{content:'url(no)';b:my-url(no)}/* url(no)", []),
        ("a{content:'/*';b:url(a/*b)}", ["a/*b"]),
        ("a{b:url(data:image/png;base64,AA==),url(\"data:,url(no)\"),url(#id),url(),url('')}", []),
        ("a{b:url(about:blank),url('http://[')}", []),
        ("@namespace svg url(http://www.w3.org/2000/svg);@namespace url('no');a{b:url(a)}", ["a"]),
        (r"a{b:url(a\).png),url('\62 \'c'),url(\110000)}", ["a).png", "b'c", "%EF%BF%BD"]),
        ("a{b:url('a\\\nb')}", ["ab"]),
        ("a{b:url('cut\n);c:url(a)}", ["a"]),
        (r".it\'s{b:url(a)}", ["a"]),
    ],
)
def test_references(sheet, expected):
    assert references(sheet.encode(), URL) == [FOLDER + name for name in expected]


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("url(я)".encode(), ""),
        ("url(я)".encode("utf-16"), ""),
        ("url(я)".encode("cp1251"), "text/css; charset=windows-1251"),
        ('@charset "koi8-r";url(я)'.encode("koi8-r"), "text/css"),
        ('@charset "utf-16";url(я)'.encode(), ""),
    ],
)
def test_encodings(body, content_type):
    assert references(body, URL, content_type) == [FOLDER + "%D1%8F"]


def test_references_are_capped(monkeypatch):
    monkeypatch.setattr(css, "MAX_REFERENCES", 2)
    assert references(b"url(a)url(a)url(b)url(c)", URL) == [FOLDER + "a", FOLDER + "b"]


def test_any_bytes_will_do():
    pieces = b"url(|)|(|'|\"|\\|\\d800|\\0|/*|*/|@import|image-set(|;|\n|\xff|\0|a|//| ".split(b"|")
    generator = random.Random(1)
    for _ in range(5_000):
        body = b"".join(generator.choices(pieces, k=generator.randrange(12)))
        assert all(address.isascii() for address in references(body, URL))
