"""The lines by which versions of a response are compared."""

import random
import time

import pytest
from parsel import Selector

from crawlproject.formats.versions import check_selector, lines

URL = "http://h.test/shop/tea"


def read(markup, *ignore, content_type="text/html; charset=utf-8", **options):
    return [line.decode() for line in lines(markup.encode(), URL, content_type, ignore, **options)]


def test_a_page_is_its_blocks_links_and_pictures():
    assert read(
        """<title>Tea &amp; cake</title><style>p{}</style><!-- 12 ms --><h1>Gr<b>ü</b>n</h1>
        <p>See <a title="a > b" href="more?a=1&amp;utm_source=x#top">more</a>&nbsp;now <img src=/t.png alt="A cup">
        <table><tr><td>Tea<td>3.50</table><div style="background: url(b.png)"></div>
        <script>build(7)</script><script type="application/ld+json">{"price": 3.5}</script>"""
    ) == [
        "Tea & cake",
        "Grün",
        "See more now",
        "link: http://h.test/shop/more?a=1",
        "picture: http://h.test/t.png A cup",
        "Tea 3.50",
        "picture: http://h.test/shop/b.png",
        "script: {",
        'script: "price": 3.5',
        "script: }",
    ]


@pytest.mark.parametrize(
    ("template", "counts"),
    [
        ("<p>Hi<a href=/{}>x</a>", True),
        ("<p>Hi<a href=mailto:{}@h.test>x</a>", True),
        ("<base href=/{}/><p>Hi<a href=x>x</a>", True),
        ("<p>Hi<img src=x.gif data-src=/{}.png>", True),
        ("<meta http-equiv=refresh content='0; url=/{}'>", True),
        ("<div id=app></div><noscript><p>Needs JavaScript</p></noscript><script src=/app.{}.js></script>", True),
        ("<div id=app></div><script>show({})</script>", True),
        ("<div id=app></div><script nonce={0} src=/app.js?v={0}></script>", False),
        ("<h1>Hi</h1><script src=/app.{0}.js></script><script>build({0})</script>", False),
        ("<link rel=stylesheet href=a.css?v={}><p>Hi", False),
        ("<p>Hi<a href='/a;jsessionid={0}?utm_id={0}'>x</a>", False),
        ("<p class=c{0}>Hi<input type=hidden value={0}><!-- {0} -->", False),
    ],
)
def test_what_counts(template, counts):
    assert (read(template.format(1)) != read(template.format(2))) == counts


def test_only_the_first_base_counts():
    assert read("<base href=/a/><base href=b/><a href=c></a>") == ["link: http://h.test/a/c"]


def test_scripts_count_on_request():
    assert read("<p>Hi<script>price(3)</script>", scripts=True) == ["Hi", "script: price(3)"]


def test_encodings_and_other_types():
    assert lines("<p>Καλά".encode("iso-8859-7"), URL, "text/html; charset=iso-8859-7") == ["Καλά".encode()]
    assert lines("<p>Hi".encode("utf-16"), URL, "text/html") == [b"Hi"]
    assert read("a <b>\r\n\n c", content_type="text/plain") == ["a <b>", " c"]
    assert read('{"b":1,"a":"é"}', content_type="application/json") == ["{", '"a": "é",', '"b": 1', "}"]
    assert read("<r><a>1</a><b>2</b></r>", content_type="application/rss+xml") == ["<r>", "<a>1</a>", "<b>2</b></r>"]
    assert len({lines(body, URL, "application/pdf")[0] for body in (b"%PDF\n1", b"%PDF\n2")}) == 2
    word = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    assert lines(b"PK\3\4\n1", URL, word)[0].startswith(b"file: ")


PAGE = """<html><head><title>T</title></head><body>
<div id=main class="a b"><p>one<p lang=en-GB>two <span>three</span></p>
<ul><li>four<li class=Ad>five<ul><li>six</ul><li>seven</ul></div><aside data-x="a>b"><a href=/ad>eight</a></aside>
<table><tbody><tr><td>nine<td>ten<tr><td>eleven</tbody></table><p>twelve</p></body></html>"""


@pytest.mark.parametrize(
    "css",
    [
        *("#main", ".b", "div.a.b > p", "div li", "li li", "p + p", "div ~ p", "ASIDE, title", ".Ad", ".ad", "span"),
        *("[lang|=en]", "[data-x='a>b']", "a[href^='/a']", "[class*=d]", "li:not(.Ad)", "li:first-child", "td + td"),
        *("li:last-child", "li:nth-child(2n+1)", "p:nth-of-type(2)", "tbody > tr:nth-child(2)", ":is(ul, aside)"),
    ],
)
def test_selectors_leave_out_what_lxml_selects(css):
    check_selector(css)
    tree = Selector(PAGE)
    tree.css(css).drop()
    expected = " ".join(read(tree.get())).replace('b">', "").split()
    assert " ".join(read(PAGE, css)).replace('b">', "").split() == expected


def test_a_selector_copied_from_a_browser_finds_its_tbody():
    assert read("<table><tr><td>a<tr><td>b</table>", "table > tbody > tr:nth-child(1)") == ["b"]


@pytest.mark.parametrize("css", ["", "div >", "p::text", "a:hover", "p:has(a)", "//div", "li:nth-child(x)", ".a,"])
def test_a_bad_selector_is_explained_and_matches_nothing(css):
    with pytest.raises(ValueError, match="is not a usable CSS selector: "):
        check_selector(css)
    assert read("<p>Hi", css) == ["Hi"]


def test_any_bytes_will_do():
    rng = random.Random(0)
    parts = b"< > <a <img <p </p> <script </script> href= src= \" ' &#1; &#2 &# \0 \1 \2 \xff 7 url( <!-- [ <base //"
    for _ in range(1500):
        body = b"".join(rng.choices([b" ", *parts.split()], k=rng.randint(0, 25)))
        kind = rng.choice(["text/html", "text/html", "", "application/json", "text/html; charset=nonsense"])
        for line in lines(body, rng.choice([URL, ""]), kind, rng.choice([(), ["p a"]]), scripts=True):
            assert line.decode() and b"\n" not in line


@pytest.mark.parametrize(
    "unit", ["<div>", "<p>x", "</b><i>", "<a ", '<a b="', "<p url(", "<!--", "<script>", "<noscript ", "<li><ul>", "["]
)
def test_repetitive_markup_takes_little_time(unit):
    started = time.process_time()
    for kind in ("text/html", "application/json"):
        read(unit * 10_000, "div div ~ p:nth-child(2)", content_type=kind)
    assert time.process_time() - started < 1
