"""Our link extractor against Scrapy's."""

import re
from html import escape
from pathlib import Path
from random import Random

import pytest
from scrapy.http import HtmlResponse, XmlResponse
from scrapy.linkextractors import LinkExtractor as Scrapys

from crawlproject.linkextractors import LinkExtractor

TRICKY = """
<title><a href="in-title"></title><script>"<a href='in-script'>"</script><!-- <a href="in-comment"> -->
<div id="menu"><A HREF=upper.html>Upper</A> tail <a href="a.html" href="second">one <b>two<!-- no --></b> three</a>
<a href="a.html">again</a><a href="a.html#part">part</a><a href="a.html#">bare</a><a href="a.html#é f">odd</a></div>
<p><a href=" spaced.html\n" rel="external,NoFollow">\n spaced&nbsp;&amp; </a>
<a href="open">open<p>next<a href="">self</a>
<a href="#top"><img src="i.png" alt="alt"></a><a name="none">none</a><a href>empty</a>
<a href="?b=2&a=1&copy=3">query</a>
<map><area href="area.html" alt="area"></map><template><a href="template">inert</a></template>
<svg><a xlink:href="svg.html"><text>svg</text></a></svg><iframe src="frame.html"></iframe><link href="style.css">
<a href="file.PDF">pdf</a><a href="x.tar.gz#f">archive</a><a href="x.pdf;v=1">params</a><a href="x?y.pdf">no pdf</a>
<a href="mailto:a@b.test">mail</a><a href="javascript:go('js.html')">js</a><a href="ftp://files.test/a">ftp</a>
<a href="//other.test">other</a><a href="HTTP://Sub.Other.TEST:80/../é?é#x">loud</a><a href="http://[bad">bad</a>
<a href="http://bücher.test/">idn</a><a href="http://a.test:port/">port</a><a data-url="data.html" href="../up">up</a>
<table><a href="fostered">in<tr><td>table</table><a href="last">never closed
"""
ARGUMENTS = [
    {},
    {"unique": False},
    {"canonicalize": True},
    {"strip": False},
    {"allow": [r"\.html", re.compile("OTHER", re.I)], "deny": "#part"},
    {"allow_domains": "other.test", "deny_domains": ["sub.other.test"]},
    {"deny_extensions": []},
    {"deny_extensions": "html"},
    {"restrict_css": "#menu", "restrict_xpaths": ["//p", "//area"]},
    {"restrict_text": "t[wo]"},
    {"tags": ["a", "iframe", "img"], "attrs": ["src", "href", "data-url"], "deny_tags": "img"},
    {"tags": "*", "attrs": "*", "deny_attrs": "alt"},
    {"attrs": "xlink:href"},
    {"tags": ()},
    {"process_value": lambda url: None if "a.html" in url else url.replace("javascript:go('", "")},
]


def assert_same(response, **arguments):
    expected = Scrapys(**arguments).extract_links(response)
    assert LinkExtractor(**arguments).extract_links(response) == expected, response.url
    return expected


@pytest.mark.parametrize("arguments", ARGUMENTS, ids=lambda arguments: "+".join(arguments) or "defaults")
@pytest.mark.oldest
def test_tricky_markup(arguments):
    for head in ("", '<base href="https://base.test/b/c?d">', '<base href="../">'):
        for encoding in ("utf-8", "cp1252", "utf-16"):
            assert_same(HtmlResponse("http://a.test/d/e?q", body=head + TRICKY, encoding=encoding), **arguments)


def test_xhtml_read_as_xml():
    body = b'<html xmlns="http://www.w3.org/1999/xhtml"><a href="a">A</a><a xmlns="urn:other" href="b"/></html>'
    assert len(assert_same(XmlResponse("http://a.test/", body=body))) == 1


def test_pages_that_share_the_cache_keep_their_own_links():
    rng = Random(0)
    pieces = [*"//..??##;:@ \t\\%é[", "a", "b.c", "..", "//", "http:", "https://", "http://h.test", "%2e", "#x"]
    hrefs = ["".join(rng.choices(pieces, k=rng.randint(1, 5))) for _ in range(400)] + ["long" * 200 + "#x"]
    body = "".join(f'<a href="{escape(href)}">{number}</a>' for number, href in enumerate(hrefs))
    paths = ["/", "/d/a", "/d/b?q=/r/", "/d/;p", "/d//e/f;p#g/h"]
    for url in ["file:///d/a", "https://a.test/d/a", *(f"http://a.test{path}" for path in paths)]:
        for strip in (True, False):
            assert_same(HtmlResponse(url, body=body, encoding="utf-8"), unique=False, strip=strip)


def test_filters_that_change_during_a_crawl_are_obeyed():
    extractor, response = LinkExtractor(), HtmlResponse("http://a.test/", body=b'<a href="a">')
    assert extractor.extract_links(response)
    extractor.deny_domains.add("a.test")
    assert not extractor.extract_links(response)


@pytest.mark.parametrize("manual", ["postgresql-doc-15", "python3.11"])
def test_real_pages(manual):
    folder = Path("/usr/share/doc", manual, "html")
    files = [file for file in sorted(folder.rglob("*.html")) if file.stat().st_size < 200_000]
    if not files:
        pytest.skip(f"{folder} is not installed")
    for file in Random(0).sample(files, 25):
        assert assert_same(HtmlResponse(f"http://docs.test/{file.relative_to(folder)}", body=file.read_bytes()))
