"""A retry on workers, whose folders may not be those that saw the failures."""

import pytest

from crawlproject.formats.urls import key
from crawlproject.model import Mode
from tests.frontier.crew import Crew
from tests.frontier.support import random_web
from tests.support.server import Reply
from tests.workers.fleet import Web, shared


@pytest.mark.parametrize("names", [["w0", "w1"], ["new1", "new2", "new3"]])
def test_each_failed_page_is_retried_once_and_its_redirect_followed(redis, tmp_path, names):
    web = random_web(5, pages=90, hosts=6)
    web |= {url: (403, 404, 500)[number % 3] for number, url in enumerate(list(web)[3::4])}
    crew = Crew(redis, tmp_path, web, "bfs", workers=2, max_pages=45)
    assert crew.run() == "budget_reached"
    failed = [url for url in crew.log if isinstance(web[url], int)]
    known = crew.rows()
    queued = [url for url in web if url not in crew.log and key(url) in known]
    crew.end()
    targets = ["http://new.test/", *queued[:4]]
    web |= {"http://new.test/": [], "http://new.test/link": []} | dict(zip(failed, targets, strict=False))
    web[failed[5]] = ["http://new.test/link"]

    crew.now, crew.log, crew.policy = crew.now + 60, [], {"mode": Mode.RETRY}
    for name in names:
        crew.start(name)
    crew.round(1)
    crew.round(1)
    crew.stop(crew.workers[0])
    assert crew.run() == "finished"
    assert len(failed) > 6 and sorted(crew.log) == sorted(failed + targets)
    crew.end()

    crew.log, crew.policy = [], {}
    crew.start()
    assert crew.run() == "finished"
    assert {*queued[4:], "http://new.test/link"} <= set(crew.log)


def test_a_new_worker_s_retry_keeps_the_crawl_s_scope(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=1, pages=4), redis_server()
    (name,), sound = web.names, dict(web.routes)
    web.routes |= {(name, "/1"): Reply(403), (name, "/2"): Reply(403)}
    assert crawl(web.url(), **shared(redis, CRAWL_ALLOW="/[12]$")).status == 0

    web.routes |= {(name, "/1"): '<a href="/3">Not allowed</a>', (name, "/2"): sound[name, "/2"]}
    start = len(web.server.requests)
    run = crawl(**shared(redis, CRAWL_MODE="retry", CRAWL_ALLOW="/[13]$", CRAWL_DIR="other", CRAWL_LEASE_SECONDS=1))
    assert run.status == 0 and web.fetches(start) == {(name, "/1"): 1}, run
    assert "Retrying the failed pages of the crawl 'web'" in run.output and "Skipped  1 not allowed" in run.output, run
