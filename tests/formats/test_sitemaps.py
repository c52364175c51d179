import gzip
import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats import sitemaps
from crawlproject.formats.sitemaps import Sitemap, is_sitemap, parse

SITE = "https://h.test"
URL = SITE + "/maps/sitemap.xml"
A, B = SITE + "/a", SITE + "/b"
DAY = 1_704_153_600  # 2024-01-02


def urlset(*locations):
    return "<urlset>" + "".join(f"<url><loc>{location}</loc></url>" for location in locations) + "</urlset>"


def test_published_sitemaps(data):
    rows = [json.loads(line) for line in (data / "sitemaps" / "expected.jsonl").read_text().splitlines()]
    assert len(rows) == 26
    for row in rows:
        body = (data / "sitemaps" / row["file"]).read_bytes()
        sitemap = parse(body, URL)
        count = len(sitemap.pages) + len(sitemap.sitemaps)
        assert count == row["urls"] or (row["urls"] is None and count), row
        assert bool(sitemap.problem) == ("Partial" in row["file"]), row
        assert is_sitemap(body, URL, ""), row


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        (urlset(A, B, A), [A, B]),
        ("<urlset/>", []),
        ("\n<br /><b>Warning</b>: x<!-- <html> -->\n<?xml version='1.0'?>" + urlset(A), [A]),
        (urlset(A + "?x=1&y=2&copy=3", B + "?x=1&amp;y=&#50;"), [A + "?x=1&y=2&copy=3", B + "?x=1&y=2"]),
        (urlset(f"<![CDATA[{A}?x=&amp;]]>", f"\n {B}<!-- c --> "), [A + "?x=&amp;", B]),
        (urlset("/a", "b", "h.test/c"), [A, SITE + "/maps/b", SITE + "/c"]),
        (urlset("", "mailto:a@h.test", "file:///a", "http://[", A), [A]),
        (urlset("https://u:p@h.test/a?utm_source=x#top"), [A]),
        (f"<URLSET><URL><LOC>{A}</LOC></URL></URLSET>", [A]),
        (f"<urlset><url><loc>{A}<lastmod></url><url><loc>{B}<priority>1</urlset>", [A, B]),
        (f"<urlset><loc>{A}</loc><loc>{B}</loc></urlset>", [A, B]),
        (f"<urlset><!-- <url><loc>{B}</loc></url> --><url><loc>{A}</loc></url></urlset>", [A]),
        (f"<urlset><url><i:image><i:loc>{B}</i:loc></i:image><loc>{A}</loc></url></urlset>", [A]),
        (f"<urlset><url><loc>{A}</loc><image xmlns='i'><loc>{B}</loc></image></url></urlset>", [A]),
        (f"# pages\r{A}\r\n\n  {B}  \nnot one\n/c", [A, B]),
        (f"<rss><channel><link>{B}</link><item><link>{A}</link></item></channel></rss>", [A]),
        (f"<rss><item><guid>17</guid></item><item><guid>{A}</guid></item></rss>", [A]),
        (f"<rss><item><title><![CDATA[<link>{B}</link>]]></title><link>{A}</link></item></rss>", [A]),
        (f"<feed><entry><link rel='edit' href='{B}'/><link href='/a'/></entry></feed>", [A]),
        (f"<feed><entry><source><link href='{B}'/></source><link href='{A}'/></entry></feed>", [A]),
    ],
)
def test_pages(text, pages):
    assert parse(text.encode(), URL) == Sitemap(dict.fromkeys(pages))


def test_index():
    text = f"<sitemapindex><sitemap><lastmod>2024-01-02</lastmod><loc>{A}</loc></sitemap></sitemapindex>"
    assert parse(text.encode(), URL) == Sitemap(sitemaps={A: DAY})


@pytest.mark.parametrize(
    ("lastmod", "time"),
    [
        ("2024-01-02", DAY),
        ("2024", DAY - 86_400),
        ("2024-01", DAY - 86_400),
        ("2024-01-02T01:00+01:00", DAY),
        ("2024-01-02t00:00:00.5z", DAY + 0.5),
        ("2024-01-02 00:00:07", DAY + 7),
        ("Tue, 02 Jan 2024 00:00:00 GMT", DAY),
        *((text, None) for text in ("", "0000-00-00", "2024-13-45", "yesterday")),
    ],
)
def test_dates(lastmod, time):
    text = f"<urlset><url><loc>{A}</loc><lastmod>{lastmod}</lastmod></url><url><loc>{B}</loc></url></urlset>"
    assert parse(text.encode(), URL).pages == {A: time, B: None}


def test_a_feed_dates_an_entry_by_its_update():
    dates = "<published>2020-01-01</published><updated>2024-01-02</updated>"
    text = f"<feed><updated>2025</updated><entry>{dates}<link href='{A}'/></entry></feed>"
    assert parse(text.encode(), URL).pages == {A: DAY}


@pytest.mark.parametrize(
    ("encoding", "declared", "path", "escaped"),
    [
        *((e, "UTF-8", "é", "%C3%A9") for e in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        ("utf-8", "ISO-8859-1", "é", "%C3%A9"),
        ("koi8-r", "KOI8-R", "я", "%D1%8F"),
        ("shift_jis", "Shift_JIS", "ツ", "%E3%83%84"),
        *(("cp1252", name, "€", "%E2%82%AC") for name in ("latin1", "unknown", "zlib", "punycode", "iso-2022-kr")),
    ],
)
def test_encodings(encoding, declared, path, escaped):
    text = f'<?xml version="1.0" encoding="{declared}"?>' + urlset(f"{SITE}/{path}")
    assert parse(text.encode(encoding), URL) == Sitemap({f"{SITE}/{escaped}": None})


@pytest.mark.parametrize("text", [urlset(A, B), f"{A}\n{B}"])
def test_gzip(text):
    plain = text.encode()
    once = gzip.compress(plain)
    for body in once, gzip.compress(once), gzip.compress(plain[:20]) + gzip.compress(plain[20:]):
        assert parse(body, URL) == Sitemap({A: None, B: None})
    assert A in parse(once + b"<!-- cached -->", URL).pages


@pytest.mark.parametrize("form", ["xml", "xml.gz", "txt.gz"])
def test_a_file_cut_anywhere_gives_only_whole_urls(form):
    pages = [f"{SITE}/{n}/page" for n in range(8)]
    body = ("\n".join(pages) if "txt" in form else urlset(*pages)).encode()
    body = gzip.compress(body) if "gz" in form else body
    for end in range(len(body)):
        sitemap = parse(body[:end], URL)
        assert list(sitemap.pages) == pages[: len(sitemap.pages)]
        assert sitemap.problem
    assert len(sitemap.pages) >= 7


def test_a_stray_byte_does_not_spoil_the_other_urls():
    body = urlset(f"{SITE}/я", f"{SITE}/?").encode().replace(b"/?", b"/\xe9")
    assert list(parse(body, URL).pages) == [f"{SITE}/%D1%8F", f"{SITE}/%C3%A9"]


def test_a_bomb_is_unpacked_only_to_the_limit(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_SIZE", 100_000)
    body = gzip.compress(urlset(A).encode()) + gzip.compress(b" " * 10**6) * 10_000
    assert parse(body, URL) == Sitemap({A: None}, problem="larger than 100,000 bytes")


@pytest.mark.parametrize(("limit", "value"), [("MAX_URLS", 2), ("MAX_TAGS", 9)])
def test_limits(monkeypatch, limit, value):
    monkeypatch.setattr(sitemaps, limit, value)
    assert not parse(urlset(A, B).encode(), URL).problem
    sitemap = parse(urlset(A, B, SITE + "/c").encode(), URL)
    assert list(sitemap.pages) == [A, B]
    assert sitemap.problem.startswith(f"more than {value}")


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "secret").write_text("secret")
    doctype = f'<!DOCTYPE urlset [<!ENTITY a "lol"><!ENTITY b SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    assert list(parse((doctype + urlset(A + "&a;&b;")).encode(), URL).pages) == [A + "&a;&b;"]


@pytest.mark.parametrize("piece", ["<", "<!--", "<![CDATA[", "<url ", "<loc>", "<link a='", "&#", " ", "<a:"])
def test_repetition_does_not_hang(piece):
    for start in "", "<urlset><url><loc>", "<feed><entry><link ":
        assert parse((start + piece * 50_000).encode(), URL).problem


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (b"", "empty"),
        (b"Not found", "not a sitemap"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not a sitemap"),
        (f"<!DOCTYPE html><pre>\n{A}\n{urlset(B)}".encode(), "an HTML page, not a sitemap"),
        (f"<div>\n{A}\n</div>".encode(), "not a sitemap"),
    ],
)
def test_other_documents(body, problem):
    assert parse(body, URL) == Sitemap(problem=problem)
    assert not is_sitemap(body, URL, "application/xml")


@pytest.mark.parametrize(
    ("text", "url", "content_type", "expected"),
    [
        (urlset(A), SITE, "text/html", True),
        ("<rss version='2.0'>", SITE, "application/rss+xml", True),
        (f"{A}\n{B}\n" * 2000, SITE, "text/plain", True),
        (A, SITE, "text/html", False),
        (A, URL, "text/html", True),
        (f"Read this:\n{A}\nand reply.", SITE, "text/plain", False),
        ("<?xml version='1.0'?><html xmlns='x'><body><feed>", URL, "application/xhtml+xml", False),
        ("<svg><rdf:RDF></rdf:RDF></svg>", SITE, "image/svg+xml", False),
    ],
    ids=range(8),
)
def test_sniffing(text, url, content_type, expected):
    assert is_sitemap(text.encode(), url, content_type) == expected
    assert is_sitemap(gzip.compress(text.encode()), url, content_type) == expected


@given(st.lists(st.text("ab&>'\";=", max_size=8), unique=True), st.sampled_from(["utf-8", "utf-16"]))
def test_xml_and_text_agree(queries, encoding):
    pages = [f"{A}?{query}" for query in queries]
    from_xml = parse(urlset(*map(escape, pages)).encode(encoding), URL).pages
    assert from_xml == parse("\n".join(pages).encode(encoding), URL).pages
    assert len(from_xml) == len(pages)


PIECES = f"""<urlset> <sitemapindex> <feed> <rss> <url> </url> <loc> </loc> <entry> <item> <link href=' '/>
    <lastmod> 2024 <![CDATA[ ]]> <!-- --> &#xD800; &#9999999; &amp; <image> {A} < >""".encode().split()


@given(
    st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=40),
    st.sampled_from([b"", b"\x1f\x8b"]),
)
def test_nothing_raises(pieces, start):
    body = start + b"".join(pieces)
    is_sitemap(body, URL, "")
    sitemap = parse(body, URL)
    assert all(url.startswith("http") and url.isascii() for url in [*sitemap.pages, *sitemap.sitemaps])
