"""Two real manuals, crawled to their end and compared with what wget finds."""

import os
import subprocess

import pytest

from crawlproject.results import open_crawl
from strategies.selection import DEFAULT, STRATEGIES
from tests.support import static

# One that only scores, one that re-ranks, and the default. CRAWL_TEST_ALL=1 tries every strategy on both.
CASES = [("postgresql_doc", "dfs"), ("postgresql_doc", "pagerank"), ("python_doc", DEFAULT)]
if os.environ.get("CRAWL_TEST_ALL"):
    CASES = [(manual, name) for manual in ("postgresql_doc", "python_doc") for name in STRATEGIES]


def wget_finds(wget, serve, folder, scratch):
    server = serve(static(folder))
    options = ["-q", "-r", "-l", "inf", "--no-config", "--no-proxy", "--follow-tags=a,area,frame,iframe"]
    subprocess.run([wget, *options, "--delete-after", "-nd", server.url("/index.html")], cwd=scratch, check=False)
    return server.pages


@pytest.mark.parametrize(("manual", "strategy"), CASES)
@pytest.mark.slow
def test_a_manual_is_fetched_whole_and_once(request, serve, crawl, wget, once, manual, strategy):
    folder = request.getfixturevalue(manual)
    server = serve(static(folder))
    seed, settings = server.url("/index.html"), {"CRAWL_STRATEGY": strategy, "CONCURRENT_REQUESTS_PER_DOMAIN": 16}
    if strategy == "focused":
        settings["CRAWL_TOPIC"] = "unicode"
    elif strategy == "historical":
        settings["CRAWL_PREVIOUS"] = crawl(seed, CRAWL_DIR="earlier", CRAWL_MAX_PAGES=20).folder
        server.requests.clear()
    run = crawl(seed, timeout=200, **settings)
    assert run.status == 0, run
    assert "Finished" in run.output
    assert not run.refused

    pages = set(server.pages)
    _, by_wget = once(lambda scratch: set(wget_finds(wget, serve, folder, scratch)), f"{manual}-wget")
    assert len(server.pages) == len(pages) >= len(by_wget) > 500
    assert not by_wget - pages
    assert pages == once(lambda _: pages, f"{manual}-ours")[1], "another strategy has fetched other pages"
    assert sorted(item["url"] for item in run.items) == sorted(map(server.url, server.pages))
    with open_crawl(run.folder) as results:
        served = [asked.path for asked in server.requests if asked.status == 200]
        assert len(served) > 500
        for path in served[::20]:
            assert results.page(server.url(path)).body == (folder / path[1:]).read_bytes()
