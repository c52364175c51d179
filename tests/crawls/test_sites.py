"""Two real manuals, crawled to their end and compared with what wget finds."""

import json
import os
import subprocess

import pytest
from filelock import FileLock

from crawlproject.results import open_crawl
from strategies.selection import DEFAULT, STRATEGIES
from tests.support import static

# One that only scores, one that re-ranks, and the default. CRAWL_TEST_ALL=1 tries every strategy on both.
CASES = [("postgresql_doc", "dfs"), ("postgresql_doc", "pagerank"), ("python_doc", DEFAULT)]
if os.environ.get("CRAWL_TEST_ALL"):
    CASES = [(manual, name) for manual in ("postgresql_doc", "python_doc") for name in STRATEGIES]


@pytest.fixture
def agreed(tmp_path_factory):
    """agreed(name, find) is the set that find() gave to the first test that asked, on whichever worker."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent

    def agreed(name, find):
        with FileLock(folder / f"{name}.lock"):
            if not (file := folder / f"{name}.json").exists():
                file.write_text(json.dumps(list(find())))
            return set(json.loads(file.read_text()))

    return agreed


def wget_finds(wget, serve, folder, scratch):
    server = serve(static(folder))
    options = ["-q", "-r", "-l", "inf", "--no-config", "--no-proxy", "--follow-tags=a,area,frame,iframe"]
    subprocess.run([wget, *options, "--delete-after", "-nd", server.url("/index.html")], cwd=scratch, check=False)
    return server.pages


@pytest.mark.parametrize(("manual", "strategy"), CASES)
@pytest.mark.slow
def test_a_manual_is_fetched_whole_and_once(request, serve, crawl, wget, agreed, tmp_path, manual, strategy):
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

    pages, by_wget = set(server.pages), agreed(f"{manual}-wget", lambda: wget_finds(wget, serve, folder, tmp_path))
    assert len(server.pages) == len(pages) >= len(by_wget) > 500
    assert not by_wget - pages
    assert pages == agreed(f"{manual}-ours", lambda: pages)
    assert sorted(item["url"] for item in run.items) == sorted(map(server.url, server.pages))
    with open_crawl(run.folder) as results:
        for asked in server.requests[::20]:
            if asked.status == 200:
                assert results.page(server.url(asked.path)).body == (folder / asked.path[1:]).read_bytes()
