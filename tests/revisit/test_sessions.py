"""What follows our own session is no change: a trail of the pages that it has seen, and a token in a link."""

import random
import re
import secrets
from types import SimpleNamespace

import pytest

from crawlproject.formats.credentials import without_session_tokens
from crawlproject.formats.document import Document
from crawlproject.revisit.trails import Trails
from tests.revisit.sites import news, product
from tests.support.server import Reply, page

SITE = "http://a.test"


def link(path):
    return f'<a href="{path}">Page {path}</a>'


def trace(seen, own):
    return f"<p>Trace: {' » '.join(map(link, [*seen, own]))}</p>"


def with_own_title(seen, own):
    return f"<div class=way>Seen: {' | '.join([*map(link, seen), own])}</div>"


def cards(seen, own):
    entries = "".join(f"<li><img src={path}.png>{link(path)} ${len(path)}{path[2:]}</li>" for path in reversed(seen))
    return f"<aside><h2>Recently viewed</h2><ul>{entries}</ul></aside>" if seen else ""


def test_a_refresh_reports_an_edit_and_neither_the_trail_nor_the_token(serve, crawl):
    paths, sessions, prices, extras = [f"/p{n}" for n in range(12)], {}, {}, {}

    removed = set()

    def wiki(request):
        if request.path not in ("/", *paths) or request.path in removed:
            return None
        token = (request.headers["Cookie"] or f"id={secrets.token_hex(16)}").removeprefix("id=")
        seen = [path for path in sessions.get(token, ()) if path != request.path][-len(sessions) - 2 :]
        sessions[token] = [*seen, request.path]
        frame = f'{trace(seen, request.path)}<a rel=nofollow href="/?do=logout&amp;t={token}">Leave</a>'
        frame += extras.get(request.path, "")
        body = product(request.path, price=prices.get(request.path, "19.99"), extra=frame)
        return Reply(200, {"Set-Cookie": f"id={token}"}, page(*paths, text=frame) if request.path == "/" else body)

    server = serve(wiki)
    assert "lists the pages that this crawl has just seen" in crawl(server.url()).output
    prices["/p7"], extras["/p9"] = "18.99", f"<p>{link('/p8')}</p>"
    removed.update(paths[:5])  # so that a probe comes between, and joins the trail too
    found = news(crawl(CRAWL_MODE="refresh"), server)
    assert found == dict.fromkeys(removed, "gone") | {"/p7": "changed", "/p9": "changed"}


class Visitor:
    """One process's `Trails`, shown pages without a server."""

    def __init__(self, notes):
        self.trails = Trails(notes)

    def lines(self, path, markup, *, has_cookies=True):
        document = Document(SITE + path, product(path, extra=markup).encode(), "text/html; charset=utf-8")
        lease = SimpleNamespace(url=document.url, site=SimpleNamespace(origin=SITE))
        visit = SimpleNamespace(page_state=True)
        fetch = SimpleNamespace(lease=lease, visit=visit, document=document, has_cookies=has_cookies)
        self.trails.note_request(SITE, document.url)
        self.trails.study(fetch, document)
        return document.lines(trails=self.trails.to_leave_out(fetch))

    def walk(self, paths, layout, **options):
        return {path: self.lines(path, layout(paths[:n][-4:], path), **options) for n, path in enumerate(paths)}


PATHS = [f"/p{n}" for n in range(12)]


@pytest.mark.parametrize("layout", [trace, with_own_title, cards])
def test_a_trail_is_left_out_in_any_order_and_nothing_else_is(layout):
    notes = {}
    Visitor(notes).walk(PATHS, layout)
    one, other = (Visitor(notes).walk(random.Random(seed).sample(PATHS, len(PATHS)), layout) for seed in (1, 2))
    assert one == other
    assert all(b"Price: $19.99" in lines for lines in one.values())

    visitor = Visitor(notes)
    usual, markup = visitor.walk(PATHS, layout)["/p11"], layout(PATHS[7:11], "/p11")
    assert visitor.lines("/p11", markup) == usual
    assert visitor.lines("/p11", markup.replace("/p8", "/never-asked-for")) != usual
    assert visitor.lines("/p11", re.sub("(?=</(?:p|div|ul)>)", " Sale", markup)) != usual


def test_a_probed_page_may_be_in_the_trail():
    notes = {}
    usual = Visitor(notes).walk(PATHS, trace)["/p11"]
    visitor = Visitor(notes)
    visitor.trails.note_request(SITE, f"{SITE}/probed")
    assert visitor.lines("/p11", trace(["/probed"], "/p11")) == usual


def test_a_trail_may_spell_a_page_without_some_of_its_parameters():
    notes, paths = {}, [f"/?id=a%3A{n}&do=" for n in range(8)]
    Visitor(notes).walk(paths, lambda seen, own: trace([path.replace("%3A", ":")[:-4] for path in seen], own))
    assert list(notes["trails"]) == [SITE]


def test_other_lists_are_no_trails():
    def neighbours(seen, own):
        return f"<nav>{''.join(map(link, seen[-2:]))}{link(f'/p{int(own[2:]) + 1}')}</nav>"

    def sections(seen, own):
        return f"<nav>{''.join(link(own[:end]) for end in range(2, len(own), 2))}</nav>"

    def menu(seen, own):
        return f"<nav>{''.join(map(link, PATHS[:3]))}</nav>"

    tree = sorted(f"/a/{b}/{c}/{d}"[:end] for b in "12" for c in "12" for d in "12" for end in (2, 4, 6, 8))
    notes = {}
    Visitor(notes).walk(PATHS, neighbours)
    Visitor(notes).walk(PATHS, menu)
    Visitor(notes).walk(list(dict.fromkeys(tree)), sections)
    Visitor(notes).walk(PATHS, trace, has_cookies=False)
    assert notes == {}


@pytest.mark.parametrize(
    ("url", "is_token"),
    [
        ("/wiki?id=start&do=subscribe&sectok={}", True),
        ("/cart?_wpnonce={}&add=7", True),
        ("/course?sesskey={}", True),
        ("/account/sign_out?h={}", True),
        ("/logout/{}", True),
        ("/commit?id={}", False),
        ("/watch?v={}", False),
        ("/list?page_token={}", False),
        ("/files/{}/report", False),
        ("/logout-explained?rev={}", False),
    ],
)
def test_a_session_token_in_a_link_does_not_count(url, is_token):
    values = ("9f86d081884c7d659a2feaa0c55ad015", "1234567890", "Zx8_kQ2-mN4vB7pL")
    one, *others = (Document(SITE, page((url.format(value), "Go")).encode(), "text/html").lines() for value in values)
    assert [one == other for other in others] == [is_token, is_token]


def test_words_beside_a_token_still_count():
    assert (
        without_session_tokens("/talks?session=opening-keynote&csrf=9f86d081884c")
        == "/talks?session=opening-keynote&csrf=..."
    )
