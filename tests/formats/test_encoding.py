import base64
import json
import random

import pytest
import turbohtml
from w3lib.encoding import resolve_encoding

from crawlproject.formats.document import Document
from crawlproject.formats.html import decode

RUSSIAN = "<p>Съешь же ещё этих мягких французских булок, да выпей чаю</p>"
JAPANESE = "<p>これは日本語で書かれたページです。文字コードの指定はありません。</p>"


def test_picks_what_browsers_pick(data):
    cases = [json.loads(line) for line in (data / "encoding/html5lib.jsonl").read_bytes().splitlines()]
    assert len(cases) == 82
    assert not {
        case["source"]
        for case in cases
        if decode(base64.b64decode(case["html_b64"]))[1] != resolve_encoding(case["encoding"])
    }


@pytest.mark.parametrize(
    ("text", "encoding", "content_type"),
    [
        ("<meta charset=koi8-r>я", "cp1251", "text/html; charset=windows-1251"),
        ("<meta charset=koi8-r>я", "koi8-r", "text/html; charset=nonsense"),
        ("<meta charset=utf-16>я", "utf-8", ""),
        ("<head>" + "<link>" * 1_000 + "<meta charset=koi8-r>я", "koi8-r", ""),
        ('<?xml version="1.0" encoding="iso-8859-2"?><html>ł', "iso8859-2", "application/xhtml+xml"),
        ("€", "cp1252", "text/html; charset=ISO-8859-1"),
        ("é", "utf-8", ""),
        ("<p>Un café", "cp1252", ""),
        ("plain", "cp1252", "text/html"),
        ("", "cp1252", ""),
        ("<p><meta", "cp1252", ""),
        (RUSSIAN, "cp1251", ""),
        (JAPANESE, "cp932", ""),
        (JAPANESE * 1_300, "euc_jp", ""),
    ],
    ids=lambda value: value[:30],
)
def test_decode(text, encoding, content_type):
    assert decode(text.encode(encoding), content_type) == (text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_outranks_the_header(encoding):
    assert decode("\ufeffé".encode(encoding), "text/html; charset=koi8-r") == ("é", encoding)


@pytest.mark.parametrize(("start", "content_type"), [("<meta charset=koi8-r>", ""), ("", "text/html; charset=koi8-r")])
def test_a_page_that_names_its_encoding_is_decoded_without_parsing_it_all(monkeypatch, start, content_type):
    sizes, parse = [], turbohtml.parse
    monkeypatch.setattr(turbohtml, "parse", lambda body, **options: sizes.append(len(body)) or parse(body, **options))
    text = start + RUSSIAN * 100
    assert decode(text.encode("koi8-r"), content_type) == (text, "koi8-r")
    assert sizes == [1_024]


def test_utf8_cut_inside_a_character_is_still_utf8():
    assert Document("", "<p>яя яя".encode()[:-1], is_cut=True).text() == "яя"


def test_any_bytes_decode():
    pieces = b"<meta|<meta | charset|=|\"|'|>|<|<!--|<?xml| encoding|utf-16|hz-gb-2312|\xff|\xfe|\xd8|\0|<script"
    generator = random.Random(1)
    for _ in range(10_000):
        body = b"".join(generator.choices(pieces.split(b"|"), k=generator.randrange(9)))
        text, encoding = decode(body)
        text.encode()
        "a".encode(encoding)
