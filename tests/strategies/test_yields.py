"""``auto`` fetches the kinds of URL that yield content or items first."""

import numpy as np
import pytest

from crawlproject.model import Links, Via, Visit
from strategies.selection.auto import Auto
from tests.frontier.support import Walk
from tests.strategies.test_auto import SITE, Web, paths
from tests.support import Reply, page
from tests.support.shop import Shop
from tests.support.shop_spider import Products

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ARTICLES = [f"article/{n}" for n in range(60)]


class Judged(Walk):
    """A walk whose visits say what `outcome(path)` returns."""

    def __init__(self, web, outcome, **options):
        self.outcome = outcome
        super().__init__(web, Auto, **options)

    def finish(self, lease):
        self.order.append(lease.url)
        links = [Links(Via.LINK, self.web[lease.url])]
        self.frontier.finish(lease, Visit(links=links, **self.outcome(lease.url.removeprefix(SITE))))


def novel_if(*prefixes):
    return lambda path: {"is_novel": not path or path.startswith(prefixes), "items": 0}


def wiki(articles=ARTICLES, junk="history/{}"):
    """Each article links to its history, and each page of a history shows twenty new URLs."""

    def others(path):
        if path in articles:
            return [junk.format(articles.index(path))]
        return [f"{path}x{n}" for n in range(20)]

    return Web({"": articles}, others)


def count(order, wanted):
    return len(set(paths(order)) & set(wanted))


def test_content_goes_before_junk_that_shows_many_new_urls():
    assert count(Walk(wiki(), Auto).run(70), ARTICLES) < 40  # by links alone
    assert count(Judged(wiki(), novel_if("article")).run(70), ARTICLES) == 60


def test_old_revisions_go_last_though_each_looks_new():
    web = wiki(junk="article/0?revision={}")
    assert count(Judged(web, novel_if("article")).run(61), ARTICLES) == 60


def test_content_in_the_query_goes_before_plainer_junk():
    articles = [f"view?forum=1&topic={n}" for n in range(60)]
    web = wiki(articles)
    web[SITE] += [f"{SITE}history/{n}" for n in range(60)]
    assert count(Judged(web, novel_if("view")).run(110), articles) == 60


def test_items_count_for_more_than_new_text():
    def outcome(path):
        return {"is_novel": True, "items": int(path in ARTICLES)}

    assert count(Judged(wiki(), outcome).run(70), ARTICLES) == 60


def test_lists_that_lead_to_content_go_before_other_pages_without_any():
    lists = {f"list/{n}": [f"article/{n}-{i}" for i in range(5)] for n in range(12)}
    web = Web({"": [*(f"form/{n}" for n in range(100)), *lists]} | lists)
    articles = [article for listed in lists.values() for article in listed]
    assert count(Judged(web, novel_if("article")).run(85), articles) == 60


def test_a_site_on_which_nothing_yields_keeps_its_order():
    assert Judged(wiki(), lambda path: {"is_novel": False}).run(80) == Walk(wiki(), Auto).run(80)


def test_a_site_with_all_its_content_in_the_query_competes_with_a_plain_one():
    other = "http://other.test/"
    web = Web({"": [f"p{n}" for n in range(100)]}, lambda path: [])
    web[SITE].insert(0, other)
    web[other] = [f"{other}?id={n}" for n in range(100)]
    walk = Judged(web, lambda path: {"is_novel": True})
    assert sum(url.startswith(other) for url in walk.run(80)) > 20


def test_scores_stay_finite_among_more_templates_than_are_remembered():
    def others(path):
        number = int(path.rpartition("=")[2] or 0)
        name = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        return [f"{name}/?a=1&b=2&c=3&n={number + 1}", f"good/={number + 1}"]

    walk = Judged(Web({"": ["good/=1"]}, others), novel_if("good"))
    walk.run(1200)
    assert np.isfinite(walk.frontier.table.score).all()


def test_a_restart_changes_nothing_in_the_order(tmp_path):
    whole = Judged(wiki(), novel_if("article")).run(90)
    walk = Judged(wiki(), novel_if("article"), path=tmp_path / "state")
    for pages in (7, 40):
        walk.run(pages)
        walk.restart()
    assert walk.run(90) == whole


def test_a_worker_that_takes_over_a_site_learns_its_templates(redis_server):
    walk = Judged(wiki(), novel_if("article"), redis=redis_server().client())
    walk.run(1)
    walk.restart()  # with a new folder, so all that it knows comes from Redis
    assert count(walk.run(70), ARTICLES) == 60


def test_an_unchanged_crawl_spider_gets_a_shops_products_first(serve, crawl):
    shop = Shop(100)
    server = serve(shop)
    crawl(server.url(), spider=Products, addon=True, CRAWL_MAX_PAGES=100, CONCURRENT_REQUESTS=1)
    assert len(shop.products_in(server.paths)) >= 70


def test_raw_copies_of_files_that_pages_have_shown_go_last(serve, crawl):
    texts = {n: f"The file {'x' * n} says\n\n  something of its own.\n" for n in range(1, 41)}
    routes = {"/": page(*(f"/show/{n}" for n in texts))}
    for n, text in texts.items():
        routes[f"/show/{n}"] = f'<title>File</title><a href="/raw/{n}">raw</a><pre>{text}</pre>'
        routes[f"/raw/{n}"] = Reply(200, {"Content-Type": "text/plain"}, text.encode())
    server = serve(routes)
    crawl(server.url(), CRAWL_MAX_PAGES=45)
    assert sum(path.startswith("/show/") for path in server.paths) == 40
