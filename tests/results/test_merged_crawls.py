"""Folders that real crawls have written, read as one."""

from crawlproject.results import open_crawl
from tests.support.server import page, site


def test_two_crawls_answer_as_each_does_alone_and_rank_the_next(serve, crawl):
    first, second = (serve(site(12, seed=n), f"127.0.0.{n}") for n in (1, 2))
    runs = [crawl.start(server.url(), CRAWL_DIR=name) for server, name in ((first, "a"), (second, "b"))]
    folders = [run.wait().folder for run in runs]
    with open_crawl(*folders) as both:
        for folder in folders:
            with open_crawl(folder) as one:
                for url in one.urls():
                    assert (both.url(url.url), both.page(url.url)) == (url, one.page(url.url))
                assert dict(one.graph().edges).items() <= dict(both.graph().edges).items()
        assert len(list(both.urls())) == 24
    run = crawl(first.url(), CRAWL_PREVIOUS="a,b", CRAWL_STRATEGY="historical", CRAWL_MAX_PAGES=3)
    assert (run.status, len(run.items)) == (0, 3), run


def test_two_workers_give_one_result(serve, crawl, redis_server):
    routes = [site(8, seed=n) for n in range(6)]
    servers = [serve(own, f"127.0.0.{n + 1}") for n, own in enumerate(routes)]
    for server, after in zip(servers, [*servers[1:], servers[0]], strict=True):
        server.routes["/door"] = page(server.url(), after.url("/1"), after.url("/door"))
    seeds = [server.url("/door") for server in servers]
    shared = {"CRAWL_BACKEND": "redis", "REDIS_URL": redis_server().url, "DOWNLOAD_DELAY": 0.2}
    for run in [crawl.start(*seeds, **shared) for _ in range(2)]:
        assert run.wait().status == 0, run
    with open_crawl(crawl.folder) as workers, open_crawl(crawl(*seeds, CRAWL_DIR="alone").folder) as alone:
        pages = {url.url: (url.state, url.status) for url in alone.urls()}
        assert {url.url: (url.state, url.status) for url in workers.urls()} == pages
        assert dict(workers.graph().edges) == dict(alone.graph().edges)
        assert all(workers.page(url).body == alone.page(url).body for url in pages)
        assert sorted(change.url for change in workers.changes()) == sorted(pages)
