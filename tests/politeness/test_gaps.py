"""Gaps between requests, as the servers see them."""

import pytest

from tests.politeness.sites import SLACK, Web, at_first, pages_of, robots, slow, wait, wide
from tests.politeness.spiders import Follow
from tests.support import DROP, Reply, page, redirect

OTHER_PROJECT = {"spider": Follow, "addon": True}


def detours():
    return {
        "/robots.txt": redirect("/rules"),
        "/rules": "Sitemap: /map.txt",
        "/": page("/old", "/shaky", "/drops"),
        "/old": redirect("/older"),
        "/older": redirect("/new"),
        "/new": page(),
        "/shaky": at_first(1, Reply(500), page()),
        "/drops": at_first(1, DROP, page()),
        "/map.txt": lambda request: Reply(headers={"Content-Type": "text/plain"}, body=f"http://{request.host}/listed"),
        "/listed": page(),
    }


def test_the_longest_gap_that_anyone_asks_for_is_kept(crawl, serve):
    sites = {
        "detours": detours(),
        "asks": wide(3) | robots("Crawl-delay: 0.8"),
        "lower": wide(3) | robots("Crawl-delay: 0.01"),
        "rate": wide(3) | robots("Request-rate: 3/2s"),
        "slot": wide(3),
        "slow": slow(wide(2), 0.3),
    }
    web = Web(serve, **sites)
    other_port = serve(wide(3))
    seeds = [*web.seeds, other_port.url(name="lower.test")]
    run = crawl(*seeds, DOWNLOAD_DELAY=0.3, CRAWL_DELAY_FACTOR=3, DOWNLOAD_SLOTS={"slot.test": {"delay": 0.7}})
    assert run.status == 0, run
    for name, least in {"detours": 0.3, "asks": 0.8, "lower": 0.3, "rate": 2 / 3, "slot": 0.7}.items():
        assert set(web[name].paths) >= set(sites[name]), name
        assert min(web[name].gaps()) >= least - SLACK, name
    assert min(web["slow"].gaps()[1:]) >= 3 * 0.3 - SLACK
    other_port.requests += web["lower"].requests
    assert min(other_port.gaps()) >= 0.3 - SLACK, "a host's ports share its gap"


@pytest.mark.parametrize("reactor", [True, False])
def test_gaps_hold_across_scrapys_own_redirects_and_retries(crawl, serve, reactor):
    web = Web(serve, detours=detours(), asks=wide(3) | robots("Crawl-delay: 0.7"))
    web["asks"].routes["/3"] = redirect(web.url("detours", "/listed"))
    run = crawl(*web.seeds, **OTHER_PROJECT, ROBOTSTXT_OBEY=True, DOWNLOAD_DELAY=0.3, TWISTED_REACTOR_ENABLED=reactor)
    assert web.fetched(run)["detours"] == ["/", "/drops", "/listed", "/new", "/shaky"], run
    assert min(web["detours"].gaps(since="arrived")) >= 0.3 - SLACK
    assert min(web["asks"].gaps()) >= 0.7 - SLACK


def test_several_connections_keep_the_gap_between_requests(crawl, serve):
    web = Web(
        serve,
        free=slow(wide(8), 1.5),
        asks=slow(wide(3), 0.6) | robots("Crawl-delay: 0.1"),
        single=slow(wide(3), 0.6),
        hasty=slow(wide(8), 1),
    )
    slots = {"single.test": {"concurrency": 1}, "hasty.test": {"delay": 0, "concurrency": 3}}
    run = crawl(*web.seeds, DOWNLOAD_DELAY=0.3, CONCURRENT_REQUESTS_PER_DOMAIN=4, DOWNLOAD_SLOTS=slots)
    assert run.status == 0, run
    assert min(web["free"].gaps()) < 0, "requests overlap"
    assert min(web["free"].gaps(since="arrived")) >= 0.3 - SLACK
    assert min(web["asks"].gaps() + web["single"].gaps()) >= 0.3 - SLACK
    requests = web["hasty"].requests
    assert max(sum(other.arrived <= one.arrived < other.finished for other in requests) for one in requests) == 3


def test_jitter_only_adds(crawl, serve):
    web = Web(serve, **{f"h{number}": wide(8) for number in range(4)})
    assert crawl(*web.seeds, DOWNLOAD_DELAY=0.15, DOWNLOAD_DELAY_JITTER=2).status == 0
    gaps = [gap for server in web.values() for gap in server.gaps()]
    assert min(gaps) >= 0.15 - SLACK
    assert sum(gaps) / len(gaps) > 0.2


def test_autothrottle_lengthens_gaps_and_never_shortens_them(crawl, serve):
    web = Web(serve, slow=slow(wide(2), 0.3), asks=wide(3) | robots("Crawl-delay: 0.5"), quick=wide(12))
    throttle = {"AUTOTHROTTLE_ENABLED": True, "AUTOTHROTTLE_START_DELAY": 0.2, "AUTOTHROTTLE_TARGET_CONCURRENCY": 0.3}
    run = crawl(*web.seeds, DOWNLOAD_DELAY=0.1, CONCURRENT_REQUESTS=2, **throttle)
    assert run.status == 0, run
    assert min(web["slow"].gaps()[1:]) >= 1 - SLACK
    assert min(web["asks"].gaps()) >= 0.5 - SLACK
    assert min(web["quick"].gaps()) >= 0.1 - SLACK


@pytest.mark.parametrize(("key", "name"), [("domain", "s{}.example.com"), ("ip", "site{}.test")])
def test_many_names_on_one_server_share_a_gap_and_a_budget(crawl, serve, key, name):
    server, apart = serve(wide(3)), serve(wide(3), host="127.0.0.2")
    names = [name.format(number) for number in range(50)]
    crawl.hosts = dict.fromkeys(names, "127.0.0.1") | {"apart.test": "127.0.0.2"}
    seeds = [*(server.url(name=name) for name in names), apart.url(name="apart.test")]
    run = crawl(*seeds, CRAWL_POLITENESS_KEY=key, DOWNLOAD_DELAY=0.1, CRAWL_MAX_PAGES_PER_HOST=10)
    assert run.status == 0, run
    assert len(server.pages) == 10
    assert min(server.gaps()) >= 0.1 - SLACK
    assert sorted(apart.pages) == pages_of(wide(3))


def test_gaps_and_pauses_outlive_the_process(crawl, serve):
    web = Web(serve, asks={"/": page()} | robots("Crawl-delay: 5"), pauses={"/": at_first(1, wait(6), page())})
    first = crawl.start(*web.seeds)
    first.wait_until(lambda: web["asks"].paths and web["pauses"].pages).signal().wait()
    run = crawl(*web.seeds)
    assert run.status == 0, run
    assert "/" in web["asks"].paths
    assert min(web["asks"].gaps()) >= 5 - SLACK
    assert web["pauses"].gaps()[1] >= 6 - SLACK


@pytest.mark.slow
def test_gaps_and_pauses_outlive_a_kill(crawl, serve):
    web = Web(
        serve,
        asks={"/": at_first(1, Reply(delay=60), page())} | robots("Crawl-delay: 4"),
        pauses={"/": at_first(1, wait(10), page())},
    )
    crawl.start(*web.seeds).wait_until(lambda: web["asks"].pages and web["pauses"].pages).kill()
    assert crawl(*web.seeds).status == 0
    assert web["asks"].pages == ["/", "/"]
    assert min(web["asks"].gaps(since="arrived")) >= 4 - SLACK
    assert web["pauses"].gaps()[1] >= 10 - SLACK
