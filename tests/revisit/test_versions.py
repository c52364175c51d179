"""The lines by which versions of a response are compared."""

import random

import pytest
import turbohtml
from parsel import Selector

from crawlproject.formats.document import Document
from crawlproject.formats.html import check_selector

URL = "http://h.test/shop/tea"


def lines(body, url, content_type, ignore=(), **options):
    return Document(url, body, content_type).lines(ignore, **options)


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


@pytest.mark.parametrize(
    "markup",
    [
        '<div x-show="n > 0">Tea 3</div>',
        "<script>s = '</style>'; leak()</script><p>Tea 3",
        "<style>a::after { content: '</script>' } b {}</style><p>Tea 3",
        "<style-card>Tea 3</style-card>",
        "<script-box>Tea 3</script-box>",
        "<img-frame src=no>Tea 3</img-frame>",
        "<p title='<!--'>T<!-- > -->ea 3<p title='-->'>",
        "<template><p>T<b>ea</b> 3</template>",
        "<noframes><p>Tea <b>3</b></p></noframes>",
        "<dl><dt>Tea<dd>3</dl>",
    ],
)
def test_every_reader_sees_the_same_text(markup):
    document = Document(URL, markup.encode(), "text/html")
    assert document.lines() == document.content().blocks == [b"Tea 3"]
    assert document.text() == "Tea 3"


@pytest.mark.parametrize("depth", [380, 420, 480])
def test_a_page_reads_the_same_at_any_depth(depth):
    markup = (
        "a<b>b</b><!-- c --> <a href=d>e <i>f</i></a><script>g</script><img src=h><x-y>i</x-y>j<dl><dt>k<dd>l</dl>"
        "<table><td>m<th>n</table><svg><text>o</text><style>p</style></svg><template><p>q</template><a href=r><h2>s"
    )
    flat, deep = (Document(URL, f"{start}{markup}".encode(), "text/html") for start in ("<div>", "<div>" * depth))
    assert flat.text() == "ab e f i j k l m n o q s"
    assert (deep.text(), deep.lines(), deep.content()) == (flat.text(), flat.lines(), flat.content())


def test_all_readers_share_one_parse_and_ignoring_parts_leaves_it_whole(monkeypatch):
    parses, parse = [], turbohtml.parse
    monkeypatch.setattr(turbohtml, "parse", lambda *args, **options: parses.append(1) or parse(*args, **options))
    document = Document(URL, b"<title>T</title><p id=x>a<b>b</b>c<a href=/d>d</a><img src=/e>", "text/html")
    assert document.lines(["b", "a", "img", "title"]) == [b"ac"]
    assert document.lines(["html"]) == []
    assert (document.content().prose, document.content().anchors) == ([b"T", b"abc"], [b"d"])
    assert (document.page.links, document.page.assets) == ({"http://h.test/d": "d"}, ["http://h.test/e"])
    assert (document.text(), document.references().names) == ("T abcd", ["x"])
    assert document.lines()[:2] == [b"T", b"abcd"]
    assert len(parses) == 1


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


PAGE = """<!DOCTYPE html><html><head><title>T</title></head><body>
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
    assert " ".join(read(PAGE, css)).split() == " ".join(read(tree.get())).split()


@pytest.mark.parametrize("css", ["p:has(b)", ":matches(p, q)", "#1a", "[id='1A' i]", "*|p"])
def test_less_usual_selectors(css):
    check_selector(css)
    assert read("<p id=1a><b>no</b></p><h1>yes", css) == ["yes"]


def test_an_id_may_be_a_negative_number():
    assert read("<p id=-1>no</p><a href=#-1>no</a><h1>yes", "#-1, [href='#-1']") == ["yes"]


def test_a_selector_copied_from_a_browser_finds_its_tbody():
    assert read("<table><tr><td>a<tr><td>b</table>", "table > tbody > tr:nth-child(1)") == ["b"]


@pytest.mark.parametrize("css", ["", "div >", "p::text", "//div", "li:nth-child(x)", ".a,"])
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
