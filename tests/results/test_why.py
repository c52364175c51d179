"""``scrapy results why`` names the rule, the line or the budget that kept a page out."""

import json
from datetime import UTC, datetime, timedelta

from tests.support import page


def test_each_missing_page_has_its_reason(serve, crawl):
    links = ["http://elsewhere.test/", "/private/a", "/tag/x", "/first", ("/late", "Read \x1b[2Jme"), "/later"]
    robots = "# Ours\nUser-agent: *\nDisallow: /tmp\nDisallow: /private  # staff only\n"
    server = serve({"/": page(*links), "/first": page("/deep"), "/robots.txt": robots})
    crawl(server.url(), CRAWL_STRATEGY="bfs", CRAWL_MAX_PAGES=2, CRAWL_DENY='["/x/", "/tag/"]', DEPTH_LIMIT=1)

    def why(url, *args):
        run = crawl.scrapy("results", "why", crawl.folder, url, *args)
        assert run.status == 0, run
        return run.stdout

    for url, cause in {
        "elsewhere.test": "CRAWL_SCOPE is domain, and it lies outside the seeds' domains",
        server.url("/private/a"): f"line 4 of {server.url('/robots.txt')} says Disallow: /private",
        server.url("/tag/x"): "it matches /tag/ in CRAWL_DENY",
        server.url("/tag/never-seen"): "it matches /tag/ in CRAWL_DENY",
        server.url("/deep"): "its depth of 2 is beyond DEPTH_LIMIT=1",
        server.url("/later"): "run 1 spent its budget of CRAWL_MAX_PAGES=2; it is number 2 of the 2 queued",
    }.items():
        assert cause in why(url)

    row = json.loads(why(server.url("/late"), "--format", "jsonl"))
    assert (row["state"], row["found_on"], row["visited_at"]) == ("queued", server.url(), None)
    assert row["link_text"].startswith("Read")
    assert abs(datetime.now(UTC) - datetime.fromisoformat(row["found_at"])) < timedelta(minutes=5)
    assert "\x1b" not in why(server.url("/late"))
