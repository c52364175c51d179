"""Folders that real crawls have written, read as one."""

from crawlproject.results import open_crawl
from tests.support.server import site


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
