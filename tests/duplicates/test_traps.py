"""Traps end, real pages stay, and importance goes where it belongs."""

from random import Random

import numpy as np
import pytest

from crawlproject.frontier.originals import EdgeFilter
from crawlproject.model import Reason
from strategies.contract import Edges
from tests import support
from tests.duplicates import sites
from tests.duplicates.sites import HOME, html, link, split, words
from tests.duplicates.support import ORDERS, Crawl


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", sites.TRAPS)
def test_a_trap_ends_by_itself(kind, seed):
    order = ORDERS[(list(sites.TRAPS).index(kind) + 3 * seed) % len(ORDERS)]
    crawl = Crawl(sites.TRAPS[kind](seed), *order).run(101)
    assert len(crawl.fetched) <= 100
    assert crawl.findings()


@pytest.mark.parametrize(("seed", "order"), list(enumerate(ORDERS[::3])))
def test_a_shop_gives_every_product_from_a_tenth_of_its_listings(seed, order):
    shop = sites.Shop(seed)
    found = [shop.content(url) for url in Crawl(shop, *order).run().fetched]
    assert len(set(found) - {None}) == shop.count
    assert found.count(None) < shop.listings() / 10


WHOLE = {
    "pagination": lambda seed: sites.chain(seed, 1000, lambda n: f"<li>{words(n)}"),
    "numbered entries": lambda seed: sites.chain(seed, 150, lambda n: f"<li>Entry {10 * n + 3}"),
    "photos": lambda seed: sites.chain(seed, 150, lambda n: f'<img src="/photos/{n}.jpg">'),
    "links to real pages": lambda seed: sites.chain(seed, 100, lambda n: link(f"/thing/{n}/view", "More")),
    "links to other sites": lambda seed: sites.chain(seed, 100, lambda n: link(f"http://a{n}.test/", "Visit")),
    "shell": lambda seed: sites.shell(seed, 100),
}


@pytest.mark.parametrize(("seed", "order"), [(0, ("auto", 8)), (1, ("dfs", 1))])
@pytest.mark.parametrize("kind", WHOLE)
def test_real_pages_are_fetched_whole(kind, seed, order):
    site = WHOLE[kind](seed + 4 * (order[0] == "dfs"))
    assert set(site.urls) <= set(Crawl(site, *order).run().fetched)


@pytest.mark.parametrize(("seed", "order"), list(enumerate(ORDERS[::2])))
def test_a_calendar_with_events_survives_an_empty_year_and_a_half(seed, order):
    events = {*range(-30, 40), *range(58, 70)}
    site = sites.calendar(seed, events)
    fetched = Crawl(site, *order).run().fetched
    assert events <= set(map(site.month, fetched))
    assert len(fetched) <= 100 + 60


@pytest.mark.parametrize("order", ORDERS[::3])
def test_pages_whose_links_are_their_content_are_fetched_whole(order):
    routes = support.site(400)
    assert len(Crawl(lambda url: routes.get(split(url)[0]), *order).run().fetched) == 400


def test_a_trap_that_every_page_leads_into_has_one_budget():
    def site(url):
        path = split(url)[0]
        if path.startswith("/maze/"):
            return html("Maze", link(f"{path}a/", "a") + link(f"{path}b/", "b"))
        n = int(path[1:] or 0)
        return html("Real", words(n) + link(f"/maze/{n}/", "Maze") + link(f"/{(n + 1) % 50}", "Next"))

    fetched = Crawl(site, "dfs").run().fetched
    assert sum("/maze/" not in url for url in fetched) == 51
    assert len(fetched) < 51 + 50 + 100  # the real pages, the entrances that they vouch for, and one budget


def test_parked_urls_stay_parked_over_short_runs_until_a_novel_page_links_to_one(tmp_path):
    trap = sites.soft_404s(0)
    crawl = Crawl(lambda url: extra.get(url) or trap(url), "bfs", path=tmp_path / "state")
    extra = {}
    for _ in range(20):
        crawl.run(len(crawl.fetched) + 6).restart()
    assert len(crawl.fetched) < 100
    parked = crawl.store.url(int(np.flatnonzero(crawl.frontier.table.reason == Reason.PARKED)[-1]))
    extra[f"{HOME}/news"] = html("News", words(1) + link(parked, "Look"))
    crawl.frontier.intake.add_seed(f"{HOME}/news")
    assert crawl.run().fetched[-2:] == [f"{HOME}/news", parked]


def test_a_novel_sample_reopens_its_family():
    """Sixty empty pages come first, so their real siblings are parked."""

    def site(url):
        path = split(url)[0]
        if path in ("/", "/list"):
            return html("T", link("/list", "1") if path == "/" else "".join(link(f"/e/{n}", 1) for n in range(120)))
        return html("T", words(path) if int(path[3:]) >= 60 else path + link(f"http://a.test/?at={url}", 1))

    crawl = Crawl(site, "bfs").run(46)
    assert crawl.count(Reason.PARKED)
    assert len(crawl.run().fetched) == 122


def test_dull_pages_that_lead_nowhere_are_no_trap():
    def site(url):
        n = int(split(url)[0][1:] or 0)
        found = range(1, 11) if n == 0 else range(100 * n, 100 * n + 20) if n <= 10 else ()
        return support.page(*(f"/{number}" for number in found), title=f"Page {n}")

    assert len(Crawl(site).run().fetched) == 211


@pytest.mark.parametrize("strategy", ["backlinks", "pagerank", "opic"])
def test_copies_do_not_multiply_a_page_s_votes(strategy):
    """One page at six addresses links to /once; two pages link to /twice."""
    copies = [f"/copy/{word}" for word in words(0, count=6).split()]
    pages = {"/": "".join(link(path, "x") for path in [*copies, "/a", "/b"]), "/a": "A", "/b": "B"}
    pages |= dict.fromkeys(copies, link("/once", "x"))
    for path in ("/a", "/b"):
        pages[path] += link("/twice", "x")

    def order(**settings):
        crawl = Crawl(
            lambda url: pages.get(split(url)[0], "End"), strategy, seeds=[HOME + p for p in pages], **settings
        )
        return [split(url)[0] for url in crawl.run().fetched[-2:]]

    assert order(enabled=False) == ["/once", "/twice"]
    assert order() == ["/twice", "/once"]


def test_links_to_copies_count_for_the_original():
    original = np.array([0, 0, 2, 2, 0], np.int32)  # 2 and 3 repeat 1
    sources, targets = np.array([0, 1, 2, 4], np.int32), np.array([2, 3, 2, 4, 4, 3], np.int32)
    merged = EdgeFilter(original, original == 0).apply(Edges(sources, np.array([2, 2, 1, 1], np.int32), targets))
    assert (merged.degrees.tolist(), merged.targets.tolist()) == ([1, 1, 0, 1], [1, 4, 1])


def test_a_link_farm_cannot_buy_more_than_its_domain_s_share():
    honest = [f"http://honest{n}.test" for n in range(6)]

    def site(url):
        rng = Random(url)
        if "farm" in url:  # new text on every page, and every link within the farm
            links = [f"http://s{rng.randrange(9)}.farm.test/{rng.randrange(40)}" for _ in range(30)]
        elif url == f"{HOME}/":
            links = ["http://s0.farm.test/0", *(f"{origin}/0" for origin in honest)]
        else:
            links = [f"{rng.choice(honest)}/{rng.randrange(1000)}" for _ in range(3)]
        return words(url) + "".join(link(target, "x") for target in links)

    def farmed(**settings):
        return sum("farm" in url for url in Crawl(site, "backlinks", scope="any", **settings).run(250).fetched)

    assert farmed(enabled=False) > 200
    assert farmed() <= 30
