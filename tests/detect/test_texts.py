"""When two addresses show one page."""

from urllib.parse import quote

import pytest

from crawlproject.detect.challenges import is_challenge
from crawlproject.detect.texts import Text, have_merged, is_small_edit
from crawlproject.formats.document import Document
from tests.detect.nights import LOGIN, in_frame


def text(path, body, **options):
    return Text(Document(f"http://a.test{path}", body.encode(), "text/html; charset=utf-8"), **options)


@pytest.mark.parametrize(
    ("template", "is_same"),
    [
        ("<p>Back soon. You asked for {path} at 12:0{n}:07, ray 8f3a9c{n}d2e1b4a7c0</p>", True),
        ('<p>维护中</p><a href="/login?next={quoted}">登录</a>', True),
        (f"<h1>Sign in to see item {{n}}</h1>{LOGIN}", True),
        ('<a href="/a">A menu</a> <a href="/p">on each page</a><p>Back soon</p>', True),
        ("<p>Product {n} costs {n}9 euros</p>", False),
        ('<p>A photo</p><img src="/photos/{n}.jpg">', False),
        ('<p>A list</p><a href="/page/{n}0">Next</a>', False),
        ('<div id="app"></div><script src="/app.js"></script>', False),
    ],
)
@pytest.mark.parametrize("paths", [("/a", "/b/c?d=1"), ("/", "/p")])
def test_first_visits(template, is_same, paths):
    one, two = (
        text(path, template.format(path=path, quoted=quote(path, safe=""), n=n)) for n, path in enumerate(paths)
    )
    assert one.is_same(two) == two.is_same(one) == is_same


TEA, OWLS = "<p>Green tea is steeped briefly in warm water</p>", "<p>Owls hunt voles at dusk over open fields</p>"


@pytest.mark.parametrize(
    ("before", "after", "has_merged"),
    [
        ((TEA, OWLS), ("<p>Permission denied</p>",) * 2, True),
        (("<p>Price 3</p>", "<p>Price 4</p>"), ("<p>Closed</p>",) * 2, True),
        ((TEA, OWLS), (f"<p>A new banner</p>{TEA}", f"<p>A new banner</p>{OWLS}"), False),
        (("<p>Price 3</p>", "<p>Price 4</p>"), ("<p>Now only 3</p>", "<p>Now only 4</p>"), False),
        ((TEA, TEA), (OWLS, OWLS), False),
    ],
)
def test_known_pages(before, after, has_merged):
    olds, news = (
        [text(f"/{name}", in_frame(name, body)) for name, body in zip("xy", pair, strict=True)]
        for pair in (before, after)
    )
    assert have_merged(olds[0], news[0], olds[1], news[1]) == has_merged


@pytest.mark.parametrize(
    ("new", "is_small"), [("ただいまメンテナンス中です", False), ("東京の天気は明日も曇りでしょう", True)]
)
def test_text_without_spaces_has_many_words(new, is_small):
    old, new = (text("/", in_frame("", body)) for body in ("東京の天気は明日も晴れでしょう", new))
    assert is_small_edit(old, new) == is_small


def test_an_article_about_challenges_is_none():
    body = b"<p>Look for <code>window._cf_chl_opt</code> in the page.</p>"
    assert not is_challenge(Document("http://a.test/", body), noindex=False)
    assert is_challenge(Document("http://a.test/", body, status=403), noindex=False)
