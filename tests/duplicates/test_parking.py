"""Kinds of URL that yield nothing are parked, and no content is lost to that."""

from itertools import cycle

import pytest

from crawlproject.model import Links, Reason, Via, Visit
from tests.duplicates.sites import HOME, html, link, split, words
from tests.duplicates.support import ORDERS, Crawl
from tests.support import Reply

NOINDEX = '<meta name="robots" content="noindex">'
COUNT = 60
SOME_ORDERS = [("auto", 1), ("bfs", 8), ("dfs", 1)]


def canonical(path):
    return f'<link rel="canonical" href="{path}">'


def redirect(path):
    return Visit(reason=Reason.REDIRECTED, links=[Links(Via.REDIRECT, [HOME + path])])


def text(n):
    return f"<p>{words(n, count=40)}</p>"


def articles(view, head="", others=None):
    """Each article links to one more view of itself, which ``view`` gives for its number."""

    def site(url):
        path, query = split(url)
        if path == "/":
            return head + html("Home", "".join(link(f"/article/{n}", words(n, count=2)) for n in range(COUNT)))
        if path == "/view":
            return view(int(query["id"]))
        if not path.startswith("/article/"):
            return others(path) if others else html("Other", words(path))
        n = int(path.rpartition("/")[2])
        return head + html(f"Article {n}", text(n) + "<p>Colour: blue</p>" + link(f"/view?id={n}", "More"))

    return site


def views(crawl):
    return sum("/view" in url for url in crawl.fetched)


def form(n):
    return NOINDEX + html("Edit", words("form", n))


JUNK = {
    "said noindex": form,
    "repeated its canonical page": lambda n: canonical(f"/article/{n}") + f"<title>Article {n}</title>{text(n)}",
    f"led to {HOME}/korb like others": lambda n: redirect("/korb"),
    "led back to the page that links to it": lambda n: redirect(f"/article/{n}"),
    "like others": lambda n: html("Thanks", "It is in your basket."),
    "answered with no content": lambda n: Visit(status=204),
}


@pytest.mark.parametrize(("sign", "order"), list(zip(JUNK, ORDERS, strict=False)))
def test_a_kind_that_yields_nothing_is_parked(sign, order):
    crawl = Crawl(articles(JUNK[sign]), *order).run()
    assert sum("/article/" in url for url in crawl.fetched) == COUNT
    assert views(crawl) <= 18 + order[1]
    (finding,) = crawl.findings()
    assert (finding.text, finding.saved) == (f"URLs like {HOME}/*?id=*", COUNT - views(crawl))
    assert finding.evidence.endswith(sign)


def test_a_counter_s_picture_is_no_content():
    site = articles(lambda n: form(n) + f'<img src="/count.php?page=form&{1_800_000_000 + n}">')
    assert views(Crawl(site).run()) <= 18


def variant(n, target, colour="red"):
    return canonical(target) + html(f"Article {n}", text(n) + f"<p>Colour: {colour}</p>")


CONTENT = {
    "pictures that say noindex": articles(lambda n: NOINDEX + html("Photo", f'<img src="/photos/{n}.jpg">')),
    "files": articles(lambda n: (b"%d" % n,)),
    "variants that name a canonical page": articles(lambda n: variant(n, f"/article/{n}")),
    "variants with their own picture": articles(
        lambda n: variant(n, f"/article/{n}", "blue") + f'<img src="/{n}.jpg">'
    ),
    "a canonical page on another site": articles(lambda n: variant(n, f"http://other.test/{n}", "blue")),
    "a canonical page that nothing links to": articles(lambda n: variant(n, f"/plain/{n}", "blue")),
    "a site that says noindex everywhere": articles(form, head=NOINDEX),
    "stubs": articles(lambda n: html("Uses", f"No uses of {n}")),
    "a page among broken links": articles(lambda n: html("Page", words(n, 1)) if n == 45 else Visit(status=404)),
    "redirects to pages of their own": articles(lambda n: redirect(f"/other/{n}")),
    "pages among forms": articles(lambda n: form(n) if 2 < n < COUNT - 3 else html("Page", words(n, 1))),
    "ways to content": articles(lambda n: form(n) + link(f"/other/{n}", "On")),
    "further pages of lists": articles(
        lambda n: NOINDEX + html("List", "".join(link(f"/article/{(n + k) % COUNT}", k) for k in range(5)))
    ),
}


@pytest.mark.parametrize(("kind", "order"), list(zip(CONTENT, cycle(SOME_ORDERS))))
def test_content_is_never_parked(kind, order):
    assert views(Crawl(CONTENT[kind], *order).run()) == COUNT


def test_a_sample_with_content_reopens_its_kind():
    crawl = Crawl(articles(lambda n: form(n) if n < 20 else html("Page", words(n, 1))), "bfs")
    assert crawl.run(1 + COUNT + 9).count(Reason.PARKED)
    assert views(crawl.run()) == COUNT
    assert not crawl.findings()


def test_one_view_s_junk_does_not_park_another_view_with_the_same_query():
    def site(url):
        path, query = split(url)
        if path == "/":
            paths = [f"/article/{n}" for n in range(3)] + [f"/reply?id={n}" for n in range(COUNT)]
            return html("Home", "".join(link(path, path) for path in [*paths, *(f"/view?id={n}" for n in range(5))]))
        return form(query["id"]) if path == "/reply" else html("Page", text(url))

    assert views(Crawl(site, "bfs").run()) == 5


def test_post_links_that_are_the_only_way_to_their_topics_lose_none():
    def site(url):
        path, query = split(url)
        if path == "/":
            return html("Home", "".join(link(f"/post.php?p={n}", words(n, count=2)) for n in range(COUNT)))
        topic = int(query["t"]) if "t" in query else int(query["p"]) // 3
        address = f"/topic.php?t={topic}"
        return canonical(address) + html(f"Topic {topic}", text(topic) + link(address, "Top"))

    assert sum("/topic" in url for url in Crawl(site, "bfs").run().fetched) == COUNT // 3


def test_a_sitemap_s_pages_are_never_parked():
    listed = [f"{HOME}/view?id={n}" for n in (30, 50)]
    crawl = Crawl(articles(form, others=lambda path: Visit(links=[Links(Via.LISTED, listed)])), "bfs").run()
    assert not set(listed) & set(crawl.fetched)
    crawl.frontier.intake.add_seed(f"{HOME}/sitemap.xml")
    assert crawl.run().fetched[-2:] == listed


def test_parking_lasts_over_short_runs_until_the_user_lifts_it(tmp_path):
    crawl = Crawl(articles(form), "bfs", path=tmp_path / "state").run(COUNT)
    for _ in range(8):
        crawl.run(len(crawl.fetched) + 3).restart()
    assert views(crawl) == views(Crawl(articles(form), "bfs").run()) == 12
    assert f"{HOME}/view?id=50" in crawl.restart(exempt=["id=50"]).run().fetched
    assert views(crawl.restart(enabled=False).run()) == COUNT


def test_the_summary_and_why_explain_it_and_a_refresh_leaves_it(serve, crawl):
    site = articles(lambda n: Reply(headers={"X-Robots-Tag": "noindex"}, body=html("Edit", words("form", n))))
    pages = {"/": site(f"{HOME}/") + link("/logout", "Log out"), "/robots.txt": None}
    server = serve(lambda request: pages[request.path] if request.path in pages else site(HOME + request.path))
    run = crawl(server.url(), CRAWL_STRATEGY="bfs")
    assert f"Parked   URLs like {server.url('/*?id=*')}: 48 kept" in run.output, run
    assert "Actions  1 link left alone" in run.output
    for path, reason in (("/view?id=50", "the last said noindex"), ("/logout", "reads like a command")):
        answer = crawl.scrapy("results", "why", run.folder, server.url(path)).stdout
        assert reason in answer
        assert "CRAWL_DUPLICATES_EXEMPT" in answer
    before = set(server.pages)
    assert "Changes  0 new" in crawl(server.url(), CRAWL_STRATEGY="bfs", CRAWL_MODE="refresh").output
    assert set(server.pages) == before
    assert "/logout" not in before
