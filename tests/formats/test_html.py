import random
import re

import pytest

from crawlproject.formats import html, urls
from crawlproject.formats.document import Document
from crawlproject.formats.html import links, tree

FOLDER = "http://h.test/d/"
URL = FOLDER + "page?q=1"


def parse(markup, refresh="", content_type="text/html; charset=utf-8"):
    return Document(URL, markup.encode(), content_type, headers={b"Refresh": [refresh.encode()]}).page


def short(addresses):
    return [address.removeprefix(FOLDER) for address in addresses]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        # Where links are
        ("<a href=b><a href=a><a href=b#x><a href='./a?utm_source=x'>", "b a"),
        ("<map><area href=a></map><iframe src=b><a href=c></a></iframe>", "a b c"),
        ("<frameset><frame src=a><noframes><a href=b></a></noframes></frameset>", "a b"),
        ("<a href=a><iframe src=b></iframe><img src=no></a>", "a b"),
        ("<svg><a xlink:href=a><text>x</text></a><a href=b></a><use href=no /></svg>", "a b"),
        ("<link rel=next href=a><link rel='Prev x' href=b><link rel=alternate hreflang=de href=c>", "a b c"),
        ("<link rev=made href=a><link rel=canonical type='text/html; charset=utf-8' href=b>", "a b"),
        ("<link rel='alternate stylesheet' href=no><link rel=preconnect href=no><link href=no>", ""),
        ("<link rel=alternate type=application/rss+xml href=no><form action=no><a name=no>", ""),
        ("<a href><a href=''><a href=#x><a href=page?q=1#y><iframe src=''><iframe src=about:blank>", ""),
        ("<a href=mailto:a@h.test><a href=' JavaScript:f()'><a href=tel:1><a href='ftp://['>", ""),
        # <base>
        ("<a href=a><base target=x><base href=e/><base href=no/><a href=#x>", "e/a e/"),
        ("<base href='http://['><a href=a>", "a"),
        ("<base href=javascript:f()><a href=a>", "a"),
        (f"<base href={'x' * tree.MAX_BASE}/><a href=a>", "a"),
        # Attributes
        ("<A\nHREF = 'a' href=no><a/href=b><a x='>'href=c><a data-href=no hreflang=no href=d>", "a b c d"),
        ("<a title=' href=no' href=\" a\n\tb \"><a href=c/>", "ab c/"),
        ("<a href='a?b&amp;c&copy=1&notit&lt;&#x41;&#66'>", "a?b&c&copy=1&notit%3CAB"),
        ("<a href='&#47;d/a'><a href='b\0'><a href='c #x'>x<a href='c '>", "a b%EF%BF%BD c%20 c"),
        (f"<a href='&#{'0' * 5_000}97;'><a href='&#{'9' * 5_000};'>", "a %EF%BF%BD"),
        ("<a href=a><a href='cut", "a"),
        ("<a href=a><frame src=cut", "a"),
        # What is not markup
        ("<!-- <a href=no> --><!--><a href=a><!-- --!><a href=b><!-- <a href=no>", "a b"),
        ("<?php <a href=no><![CDATA[<a href=no>1 < 2 <3 <a href=a>", "a"),
        ("<p title='<a href=no>' x=\"<!--\"><a href=a><p x='<script>'><a href=b>", "a b"),
        ("<script>'<a href=no>'</SCRIPT ><style><a href=no></style><a href=a>", "a"),
        ("<script><!--<script></script><a href=no></script><a href=a>", "a"),
        ("<script><!-- </script><a href=a><script><!--<script>--></script><a href=b>", "a b"),
        ("<title><a href=no></title><textarea><a href=no></textarea><plaintext><a href=no>", ""),
        ("<a href=a><script>'</a><a href=no>'</script><!-- <a href=no> --></a><a href=b>", "a b"),
        ("<template><template></template><base href=no/><a href=no></template><a href=a>", "a"),
        ("<template shadowrootmode=open><a href=a></a></template>", "a"),
        ("<noscript><a href=a></noscript><noframes><a href=b></noframes></html><a href=c>", "a b c"),
        ("<svg><title/><style/></svg><a href=a>", "a"),
    ],
    ids=lambda value: value[:40],
)
def test_links(markup, expected):
    document = parse(markup)
    assert short(document.links) == expected.split()
    assert document.malformed == {}


def test_an_element_of_xhtml_may_close_itself():
    page = parse("<title/><script src='x'/><textarea/><a href='a'/>no", content_type="application/xhtml+xml")
    assert page.links == {FOLDER + "a": ""}


def test_pages_of_one_folder_share_only_what_is_the_same():
    hrefs = ["a", "?x", " ?y", "http:?z", "../b", "/c", "//other.test", "\\\\third.test", "https:d", "e?é"]
    markup = "".join(f"<a href='{href}'>" for href in hrefs)
    for url in (FOLDER + "one", FOLDER + "two?x=/", "https://h.test/d/one"):
        for encoding in ("utf-8", "cp1252"):
            document = Document(url, markup.encode(encoding), f"text/html; charset={encoding}").page
            expected = [urls.link(href, url, encoding) for href in hrefs]
            assert list(document.links) == list(filter(None, expected))


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<a href=a> One\n&amp;&nbsp;<b>t</b>wo<br>three<p>four</p></a>no", "One & two three four"),
        ("<a href=a>one<a href=b>no", "one"),
        ("<svg><a href=a>one<a href=b>no</a></a>", "one"),
        ("<a href=a></a><a href=./a>one</a><a href=a>no</a>", "one"),
        ("<link rel=next href=a title=no><a href=a>one</a>", "one"),
        ("<a href=a> <img alt=''><img alt='A &amp; B'></a>", "A & B"),
        ("<a href=a><img alt=no>one</a>", "one"),
        ("<a href=a><svg><title>Icon</title></svg></a>", "Icon"),
        ("<a href=a>o<!-- no -->n<script>no</script><style>no</style><i title='>no'>e</a>", "one"),
        ("<area href=a alt=' one '>", "one"),
        ("<a href=a>o\x01n\x7fe \x02 two</a>", "one two"),
        (f"<a href=a>{'x' * 999}</a>", "x" * html.MAX_ANCHOR),
    ],
    ids=lambda value: value[:40],
)
def test_anchor_text(markup, expected):
    assert parse(markup).links[FOLDER + "a"] == expected


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<TITLE> A &amp;\n<b> </TITLE><title>no</title>", "A & <b>"),
        ("<svg><title>no</title></svg><svg/><title>yes</title>", "yes"),
        ("<title>" + "x" * 999, "x" * html.MAX_TITLE),
        ("<h1>no</h1>", ""),
    ],
    ids=lambda value: value[:40],
)
def test_title(markup, expected):
    assert parse(markup).title == expected


def test_nofollow_holds_only_what_is_never_followed():
    document = parse(
        "<a href=a rel='ugc NoFollow'>A</a><a href=b rel=nofollow>B</a><a href=b>again</a>"
        "<a href=c>C</a><a href=./c rel=nofollow></a><a href=nofollow>D</a><area href=e rel=nofollow>"
    )
    assert document.links == {FOLDER + "b": "B", FOLDER + "c": "C", FOLDER + "nofollow": "D"}
    assert document.nofollow == {FOLDER + "a": "A", FOLDER + "e": ""}


def test_malformed_links_are_recorded_without_credentials():
    document = parse(
        "<a href='http://[x/#y'>one</a><a href=a>good</a><a href='https://u:se#cret@a b/'>two</a>"
        f"<a href='//u:{'s' * 999}@h.test:port'></a><a href='http://^{'x' * 999}'></a>"
    )
    assert short(document.links) == ["a"]
    assert document.malformed == {
        "http://[x/#y": "one",
        "https://a b/": "two",
        "//h.test:port": "",
        "http://^".ljust(links.MAX_MALFORMED_HREF, "x"): "",
    }


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0;url=a", "a"),
        (" 1.5 , URL = 'a' ignored", "a"),
        ("0 a;b", "a;b"),
        ("0; url='a", "a"),
        ("0;urls", "urls"),
        ("30", None),
        ("30; url=", None),
        ("0;url=page?q=1", None),
        ("url=a", None),
        ("0;url=javascript:f()", None),
    ],
)
def test_refresh(content, expected):
    for document in (parse(f'<meta http-equiv=Refresh content="{content}">'), parse("", refresh=content)):
        assert document.refresh == (expected and FOLDER + expected)
        assert short(document.links) == ([expected] if expected else [])


def test_the_refresh_header_comes_first_and_knows_no_base():
    document = parse("<base href=e/><meta http-equiv=refresh content='0;url=b'>", refresh="0;url=a")
    assert document.refresh == FOLDER + "a"
    assert short(document.links) == ["a", "e/b"]


def test_robots():
    document = parse(
        "<meta name=ROBOTS content='NoIndex,follow'><meta content=none name=MyBot>"
        "<meta name=robots content=all><meta name=description content=nonetheless><meta content=noindex>"
    )
    assert document.robots == [("robots", "NoIndex,follow"), ("mybot", "none")]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<link rel=stylesheet href=a><link rel='shortcut icon' href=b><link rel=next href=no>", "a b"),
        ("<link rel=apple-touch-icon href=a><link rel=preload href=b imagesrcset='c 2x'>", "a b c"),
        ("<script src=a></script><a href=no><img src=b data-src=c></a><img src=a#x>", "a b c"),
        ("<img srcset='a 1x,b,c 2x , d,, e (x, no) 9w,f'>", "a b,c d e f"),
        ("<picture><source srcset=a></picture><video src=b poster=c><track src=d></video>", "a b c d"),
        ("<body background=a><object data=b></object><embed src=c><input type=image src=d>", "a b c d"),
        ("<svg><use xlink:href=a#x /><use href=#no /><image href=b /></svg>", "a b"),
        ("<style>@import 'a';@font-face{src:url(b)}</style>", "a b"),
        ("<p x='>' STYLE='b:url(&quot;a&quot;)'><a style=b:url(b)><i style=b:url(c)></a>", "a b c"),
        ("<img src=''><img src=data:,x><img src='http://['><!-- <img src=no> -->", ""),
        ("<img src=a><base href=e/>", "e/a"),
    ],
    ids=lambda value: value[:40],
)
def test_assets(markup, expected):
    assert short(parse(markup).assets) == expected.split()


def test_links_are_capped(monkeypatch):
    monkeypatch.setattr(links, "MAX_LINKS", 2)
    markup = "<a href=a><a href=b rel=nofollow><a href=./a>"
    assert not parse(markup).truncated
    document = parse(markup + "<a href=c><img src=a><img src=b><img src=c>")
    assert document.truncated
    assert short([*document.links, *document.nofollow]) == short(document.assets) == ["a", "b"]


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        ("Text/HTML ; charset=utf-8", b"anything", True),
        ("text/html, text/html", b"", True),
        ("application/xhtml+xml", b"", True),
        ("text/plain", b"<html>", False),
        ("application/octet-stream", b"<html>", False),
        ("", b"\xef\xbb\xbf\n<!DOCTYPE HTML>", True),
        ("", "<p>text".encode("utf-16"), True),
        ("*/*", b"<a href=a>", True),
        ("", b"%PDF-1.7 <html>", False),
        ("", b"", False),
        ("", b"<?xml version='1.0'?><urlset>", False),
        ("text/xml", b"<?xml version='1.0'?><!-- x --><html xmlns='http://www.w3.org/1999/xhtml'>", True),
        ("application/xml", b"<!-- x --><rss>", False),
    ],
)
def test_is_html(content_type, body, expected):
    assert html.is_html(content_type, body) is expected


def test_text():
    markup = "<title>Чай</title><style>no</style><p>O<b>ne</b></p>two<!--no--><script>no</script> &lt; 3 < 4"
    assert Document(URL, markup.encode("koi8-r"), "text/html; charset=koi8-r").text() == "Чай One two < 3 < 4"


def test_any_bytes_give_clean_strings():
    pieces = (
        b"<a href=|<a href='http://|<img src=|<base href=|<title>|</title>|<script>|</script>|<svg>|"
        b"<meta name=|<meta| content=noindex|<meta http-equiv=refresh content=0;|<p style=url(|</a>|<!--|-->|"
        b"<template>|<|>|>|'|\"|=| |/|#|[|a|&#0;|&#xd800;|&#1;|&|\0|\x1b|\xff|\xed\xa0\x80|\xc2\x85|\xff\xfe"
    ).split(b"|")
    generator = random.Random(1)
    for _ in range(2_000):
        body = b"".join(generator.choices(pieces, k=generator.randrange(16)))
        document = Document(URL, body).page
        pairs = [*document.links.items(), *document.malformed.items(), *document.robots]
        strings = [document.title, Document(URL, body).text(), *document.assets, *map("".join, pairs)]
        assert not re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", "".join(strings)), body
        html.is_html("", body)


@pytest.mark.parametrize(
    ("markup", "paths"),
    [
        ('<a href="a#1">x</a><a href="a#2"><b>y</b></a><a href="b">z</a><a href="a">x</a>', ["a", "b"]),
        ('<a href="a">x</a><a href="a"><iframe src="b"></iframe></a>', ["a", "b"]),
        ('<a href="a">x</a><a href="a&#98;">y</a>', ["a", "ab"]),
        ("""<a href="a">x</a><p title='<a href="a">x</a><a href="b">y</a>'><a href="c">z</a>""", ["a", "c"]),
    ],
)
def test_a_repeated_link_hides_and_invents_nothing(markup, paths):
    assert list(Document("http://site.test/", markup.encode()).page.links) == [
        f"http://site.test/{path}" for path in paths
    ]
