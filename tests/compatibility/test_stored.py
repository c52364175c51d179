"""What a release has stored opens whole in every later one, and the crawl goes on. Never change these fixtures."""

import json
import shutil

import pytest

from crawlproject import open_crawl
from crawlproject.distributed import server as redis_state
from crawlproject.storage import folder
from tests.compatibility import stored
from tests.compatibility.stored import BLOG, HERE, HOME

FIXTURES = sorted(path.name for path in HERE.iterdir() if path.name.startswith(("folder-", "redis-")))


def test_the_present_formats_have_fixtures():
    present = {f"folder-{folder.FORMAT}", f"redis-{redis_state.FORMAT}"}
    assert present <= set(FIXTURES), "python -m tests.compatibility.stored"


@pytest.mark.parametrize("name", FIXTURES)
def test_a_stored_crawl_is_read_continued_and_refreshed(serve, crawl, redis_server, name):
    shutil.copytree(HERE / name, crawl.folder)
    settings = {}
    if name.startswith("redis"):
        redis = redis_server()
        stored.restore(redis.client(), json.loads((HERE / name / "redis.json").read_text()))
        settings = {"CRAWL_BACKEND": "redis", "REDIS_URL": redis.url, "CRAWL_LEASE_SECONDS": 2}

    with open_crawl(crawl.folder) as results:
        known = {url.url: url for url in results.urls()}
        assert len(known) == 15
        assert known[f"{HOME}/private"].state in ("skipped", "queued")
        assert (known[f"{HOME}/dead"].status, known["http://elsewhere.test/"].reason) == (404, "out of scope")
        assert [run.mode for run in results.runs()] == ["continue", "refresh"]
        old, new = results.versions(f"{HOME}/price")
        assert "3 euros" in results.page(f"{HOME}/price", old.number).text
        assert "+A pot of tea costs 4 euros." in results.diff(old, new)
        assert "Tea, and words" in results.page(f"{HOME}/").text
        assert results.graph().edges[f"{HOME}/", f"{BLOG}/"]["anchor"] == f"{BLOG}/"
    queued = {url for url, status in known.items() if status.state == "queued"} - {f"{HOME}/private"}
    assert len(queued) >= 2

    pages = stored.web(price=5)
    server = serve(stored.proxy(pages))
    crawl.env["http_proxy"] = server.url("")
    run = crawl(**settings)
    assert run.status == 0, run
    assert sorted(url for url in server.paths if "robots" not in url) == sorted(queued)

    server.requests.clear()
    run = crawl(CRAWL_MODE="refresh", **settings)
    assert [(item["url"], item["change"]) for item in run.items] == [(f"{HOME}/price", "changed")], run
    assert {url for url in pages if "robots" not in url} <= set(server.paths)
    if settings:
        assert redis.client().hmget("web:crawl:meta", "format", "garbage") == [b"%d" % redis_state.FORMAT, None]
