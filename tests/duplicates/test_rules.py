"""Learned URL rules, on the frontier alone."""

import pytest

from crawlproject.model import Links, Reason, State, Via
from tests.duplicates import sites
from tests.duplicates.sites import HOME, html, link, split, words
from tests.duplicates.support import ORDERS, Crawl


def contents(site, crawl):
    return set(map(site.content, crawl.fetched)) - {None}


@pytest.mark.parametrize(("seed", "order"), list(enumerate(ORDERS)))
def test_a_gallery_takes_a_twentieth_of_its_addresses(seed, order):
    gallery = sites.Gallery(seed)
    crawl = Crawl(gallery, *order).run(101)
    assert len(crawl.fetched) <= 100
    assert len(contents(gallery, crawl)) == 40
    assert all(any(f"?{name}=" in rule.text for rule in crawl.findings()) for name in gallery.options)


@pytest.mark.parametrize(("seed", "order"), [(0, ("auto", 1)), (2, ("dfs", 8))])
def test_a_chain_of_albums(seed, order):
    gallery = sites.Gallery(seed, 150, chain=True)
    crawl = Crawl(gallery, *order).run(251)
    assert len(crawl.fetched) <= 250
    assert len(contents(gallery, crawl)) == 150


def test_a_variant_waits_for_the_page_in_flight_that_it_may_repeat():
    """Else a sample's "next" link, which keeps its parameters, would start a second chain beside the first."""
    paths = ["/i/0", "/i/0?v=1"]
    crawl = Crawl(listing(*paths, page=lambda url: html("T", words(split(url)[0]))), "bfs", 8).run()
    first, variant, other = urls = [HOME + path for path in ("/i/1", "/i/1?v=1", "/i/2")]
    crawl.frontier.intake.add_links(0, Links(Via.LINK, urls))
    leased = []
    while lease := crawl.frontier.lease():
        crawl.frontier.sent(lease)
        leased.append(lease.url)
    assert leased == [first, other]
    assert crawl.frontier.table.state.item(crawl.id(variant)) == State.QUEUED


@pytest.mark.parametrize("seed", range(10))
def test_a_parameter_that_matters_on_a_fifth_of_the_items_loses_nothing(seed):
    site = sites.Parameters(seed, 0.2)
    assert site.variants() <= contents(site, Crawl(site, *ORDERS[seed % len(ORDERS)]).run())


def listing(*paths, page):
    return lambda url: html("Home", "".join(link(path, path) for path in paths)) if url == f"{HOME}/" else page(url)


def test_a_parameter_is_idle_on_one_path_and_vital_on_another():
    def page(url):
        path, query = split(url)
        return html("T", words(path, query["n"], query.get("v") if path == "/b.php" else None))

    paths = [f"/{name}.php?n={n}{view}" for name in "ab" for view in ("", "&v=1") for n in range(100)]
    crawl = Crawl(listing(*paths, page=page), "bfs").run()
    assert sum("/b.php" in url for url in crawl.fetched) == 200
    assert sum("/a.php" in url for url in crawl.fetched) < 140


def late_change(url):
    """``v`` matters only from item 70 on."""
    path, query = split(url)
    return html("T", words(path, query if int(path[3:]) >= 70 else None))


LATE = listing(*(f"/i/{n}{view}" for view in ("", "?v=1") for n in range(100)), page=late_change)


def test_a_sample_withdraws_a_rule_and_what_it_hid_is_fetched(tmp_path):
    crawl = Crawl(LATE, "bfs", path=tmp_path / "state").run(128)
    assert crawl.count(Reason.URL_RULE) > 10
    assert crawl.original(f"{HOME}/i/20?v=1") == f"{HOME}/i/20"
    crawl.restart().run()
    assert len(crawl.fetched) == len(set(crawl.fetched)) == 201
    assert not crawl.findings()


def test_two_parameters_that_matter_only_together_lose_nothing():
    def page(url):
        path, query = split(url)
        return html("T", words(path, len(query) == 2))

    paths = [f"/i/{n}{view}" for n in range(30) for view in ("", "?a=1", "?b=1", "?a=1&b=1")]
    crawl = Crawl(listing(*paths, page=page), "bfs").run()
    assert sum(url.endswith("?a=1&b=1") for url in crawl.fetched) == 30


@pytest.mark.parametrize("alias", ["/print/doc/{}/", "/doc/{}/index.html", "/doc/{}", "http://site.test/doc/{}/"])
def test_a_path_alias_is_learned_in_either_order(alias):
    def page(url):
        return html("T", words(url.partition("/doc/")[2].partition("/")[0]))

    paths = [form.format(n) for form in ("/doc/{}/", alias) for n in range(120)]
    crawl = Crawl(listing(*paths, page=page), "random").run()
    assert len(set(map(page, crawl.fetched[1:]))) == 120
    assert len(crawl.fetched) < 170


@pytest.mark.parametrize("target", ["/", "/i"])
def test_a_canonical_link_that_lies_loses_nothing(target):
    def page(url):
        return f'<link rel=canonical href="{target}">' + html("T", words(url))

    crawl = Crawl(listing("/i", *(f"/i?n={n}" for n in range(60)), page=page)).run()
    assert len(crawl.fetched) == 62
    assert not any(map(crawl.original, crawl.fetched))


def test_rules_survive_crashes_and_budgets_stay_exact(tmp_path):
    gallery = sites.Gallery(0)
    crawl = Crawl(gallery, "bfs", 8, tmp_path / "state", max_pages=55).run()
    assert len(crawl.fetched) == 55  # probes count
    crawl.restart()
    for _ in range(3):
        crawl.run(len(crawl.fetched) + 7).frontier.commit()
        crawl.run(len(crawl.fetched) + 2).crash()
    assert len(set(crawl.run().fetched)) <= 100
    assert len(contents(gallery, crawl)) == 40
    before = len(crawl.fetched), crawl.findings()
    assert (len(crawl.restart().run().fetched), crawl.findings()) == before


def test_the_user_takes_urls_back(tmp_path):
    def page(url):
        return html("T", words(split(url)[0]))

    site = listing(*(f"/i/{n}{view}" for view in ("", "?v=1") for n in range(100)), page=page)
    crawl = Crawl(site, "bfs", path=tmp_path / "state").run()
    first, second, *_ = hidden = [url for n in range(100) if (url := f"{HOME}/i/{n}?v=1") not in crawl.fetched]
    assert [rule.saved for rule in crawl.findings()] == [len(hidden)]
    assert crawl.restart(exempt=[first.replace("?", "[?]")]).run().fetched[-1] == first
    crawl.frontier.intake.add_seed(second)
    assert crawl.run().fetched[-1] == second
    assert [rule.saved for rule in crawl.findings()] == [len(hidden) - 2]
    assert len(crawl.restart(enabled=False).run().fetched) == 201
    assert not crawl.findings()
