"""What ``auto`` prefers, on webs small enough to reason about and on real ones."""

import numpy as np
import pytest

from crawlproject.frontier.hosts import PolitenessSettings
from crawlproject.model import Links, Reason, Via, Visit
from crawlproject.results.ranks import Ranks
from crawlproject.simulation import graphs, synthetic
from crawlproject.simulation.measures import average_cumulative_pagerank
from crawlproject.simulation.order import simulate
from crawlproject.simulation.web import WebGraph
from crawlproject.storage.sqlite import SqliteStore
from strategies.selection.auto import Auto
from strategies.selection.auto_features import FILE, INDEX, QUERY, URL_NUMBERS, describe
from tests.frontier.support import Walk, random_web
from tests.simulation.baselines import baselines, shared_baselines

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # numpy's overflows and logarithms of zero

SITE = "http://site.test/"


class Web(dict):
    """Paths to the paths that they link to. `others` gives the links of any path that is not listed."""

    def __init__(self, pages, others=lambda path: []):
        super().__init__({SITE + path: [SITE + link for link in links] for path, links in pages.items()})
        self.others = others

    def __missing__(self, url):
        return [SITE + link for link in self.others(url.removeprefix(SITE))]


def paths(order):
    return [url.removeprefix(SITE) for url in order]


def gap_measure(graph, known=None):
    """A function from auto's options to the share of the gap that it closes on this graph."""
    bfs, best = known or baselines(graph)

    def gap_closed(**options):
        return (average_cumulative_pagerank(graph, simulate(graph, Auto, **options).order) - bfs) / (best - bfs)

    return gap_closed


@pytest.mark.parametrize(
    ("group", "one", "same", "other"),
    [
        ("folder", "a/b.html", "a/c/index.html", "a/c/d.html"),
        ("folder", "a/b.html", "a/c.html?next=/x/y", "b.html"),
        ("pattern", "news/2020/one.html", "blog/7/two.html", "blog/7/two-more.html"),
        ("pattern", "list?page=1", "list?page=last", "list?sort=1"),
        ("word", "a/one-members.html", "b/two_members/", "a/members-one.html"),
    ],
)
def test_urls_are_grouped_by_their_text_within_a_site(group, one, same, other):
    value = describe(SITE + one)[group]
    assert value == describe(SITE + same)[group]
    assert value != describe(SITE + other)[group]
    assert value != describe("http://elsewhere.test/" + one)[group]


@pytest.mark.parametrize(
    ("path", "marks"),
    [("", INDEX), ("a/Index.PHP?x", INDEX | QUERY), ("a.pdf", FILE), ("a.html", 0), ("numpy.ndarray", 0)],
)
def test_kinds_of_url(path, marks):
    assert int(describe(SITE + path)["marks"]) & (INDEX | QUERY | FILE) == marks


@pytest.mark.parametrize("url", ["", "label", "data:,x", SITE + "a/" * 5000, SITE + "\ud800é?" + "=" * 100_000])
def test_any_text_gives_numbers_that_fit_their_columns(url):
    for name, value in describe(url).items():
        assert 0 <= value <= np.iinfo(URL_NUMBERS[name]).max


def test_a_page_that_all_its_siblings_link_to_goes_early():
    leaves = [f"p{n}" for n in range(40)]
    web = Web({"": leaves} | {leaf: ["", "p39"] for leaf in leaves[:-1]})
    assert "p39" in paths(Walk(web, Auto).run(3))


def test_every_section_is_sampled_before_one_is_finished():
    web = Web({"": [f"{folder}/p{n}" for folder in "abcd" for n in range(20)]})
    assert {path[0] for path in paths(Walk(web, Auto).run(5))[1:]} == set("abcd")


def test_it_learns_which_kind_of_url_leads_to_more():
    def others(path):
        return [f"{path}-{n}" for n in range(10)] if path.startswith("list") and "-" not in path else []

    web = Web({"": [f"{kind}{n}" for kind in ("item", "list") for n in range(10, 30)]}, others)
    order = paths(Walk(web, Auto).run(20))
    assert sum(path.startswith("item") for path in order) < sum(bool(others(path)) for path in order)


@pytest.mark.parametrize(
    "trap",
    [
        lambda path: ["", path + "a/", path + "b/", path + "c/"],
        lambda path: [path + "1/", path + "2/"],
        lambda path: [path.replace("page", "more/")] if path.endswith("page") else [path + "apage", path + "bpage"],
        lambda path: ["", *(f"trap/?month={int(path.partition('=')[2] or 0) + step}" for step in (-1, 1))],
    ],
    ids=["tree", "closed tree", "tree with pages between its folders", "calendar"],
)
def test_an_endless_part_gets_few_fetches(trap):
    pages = [f"docs/p{n}" for n in range(300)]
    links = {page: ["", "trap/", *pages[n // 10 * 10 :][:10], pages[n * 7 % 300]] for n, page in enumerate(pages)}
    order = paths(Walk(Web({"": ["trap/", *pages[::10]]} | links, trap), Auto).run(200))
    assert sum(path.startswith("trap/") for path in order) <= 40


def test_a_long_chain_keeps_finite_scores():
    walk = Walk(Web({"": ["0"]}, lambda path: [str(int(path) + 1)]), Auto)
    assert len(walk.run(1500)) == 1500
    assert np.isfinite(walk.frontier.table.score).all()


def test_listed_urls_without_votes_come_after_linked_ones_and_are_not_lost():
    walk = Walk(Web({"": ["linked"]}), Auto)
    lease = walk.frontier.lease()
    listed = [f"{SITE}listed{n}" for n in range(100)]
    walk.frontier.finish(lease, Visit(links=[Links(Via.LISTED, listed), Links(Via.LINK, [SITE + "linked"])]))
    assert walk.run() == [SITE + "linked", *listed]


def test_a_redirect_hands_its_score_to_its_target():
    walk = Walk(Web({"": ["old", "other"]}), Auto)
    walk.run(1)
    lease = walk.frontier.lease()
    walk.frontier.finish(lease, Visit(reason=Reason.REDIRECTED, links=[Links(Via.REDIRECT, [SITE + "new"])]))
    score = walk.frontier.table.score
    assert score[walk.id(SITE + "new")] == score[lease.id] > 0
    assert paths(walk.run())[1:] == ["new", "other"]


def test_all_seeds_go_first():
    web = random_web(1, hosts=30)
    walk = Walk(web, Auto)
    for url in (seeds := list(web)[:50]):
        walk.frontier.intake.add_seed(url)
    assert set(walk.run()[:50]) == set(seeds)


@pytest.mark.parametrize(("fetched", "allowed"), [(1, 1), (25, 3), (100, 8)])
def test_a_site_gets_more_connections_as_more_is_known(fetched, allowed):
    walk = Walk(Web({"": [f"p{n}" for n in range(200)]}), Auto, politeness=PolitenessSettings(concurrency=8))
    walk.run(fetched)
    leases = 0
    while lease := walk.frontier.lease():
        walk.frontier.hosts.sending(lease.host)
        walk.frontier.sent(lease)
        leases += 1
    assert leases == allowed


def test_restarts_change_nothing(tmp_path):
    web = random_web(2, hosts=1)
    walk = Walk(web, Auto, tmp_path / "state")
    for pages in (1, 7, 50, 90):
        walk.run(pages)
        walk.restart()
    assert walk.run() == Walk(web, Auto).run()


def test_the_size_of_the_chunks_of_edges_changes_nothing(monkeypatch):
    web = random_web(3, hosts=1)
    whole = Walk(web, Auto).run()
    monkeypatch.setattr(SqliteStore, "EDGE_ROWS", 7)
    assert Walk(web, Auto).run() == whole


def test_a_graph_without_urls_is_ordered_by_its_links():
    web = synthetic.generate(1500)
    assert gap_measure(WebGraph(offsets=web.offsets, targets=web.targets, seeds=web.seeds))() > 0.3


def test_an_earlier_crawl_helps():
    web = synthetic.generate(1500)
    gap_closed = gap_measure(web)
    assert gap_closed(earlier=web.earlier(lacking=0.2)) > gap_closed() + 0.03


def test_an_earlier_crawl_of_other_pages_changes_nothing():
    web, unrelated = synthetic.generate(300), Ranks(np.arange(5, dtype=np.uint64), np.arange(1.0, 6))
    assert simulate(web, Auto, earlier=unrelated).order.tolist() == simulate(web, Auto).order.tolist()


def test_a_page_that_has_become_important_since_the_earlier_crawl_goes_early():
    new = 60
    links = [(0, n) for n in range(1, new)] + [(n, new) for n in range(1, new)]
    web = WebGraph.from_edges(new + 1, *np.array(links).T, [0], urls=[f"{SITE}p{n}" for n in range(new + 1)])
    earlier = Ranks(web.keys[:new], np.linspace(1, 2, new))
    assert new in simulate(web, Auto, earlier=earlier).order[:10]


@pytest.mark.parametrize("name", ["hollins", "uic", "wikispeedia", "polblogs"])
@pytest.mark.slow
def test_most_of_the_gap_is_closed_on_real_graphs(data, once, name):
    graph = graphs.load(data / "graphs" / name)
    gap_closed = gap_measure(graph, shared_baselines(once, graph, name))
    assert gap_closed() > 0.65
    assert gap_closed(earlier=graph.earlier(lacking=0.2)) > 0.85
