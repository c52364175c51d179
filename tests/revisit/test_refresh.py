"""Real refreshes, judged by the server's record."""

import time
from collections import Counter

from warcio import ArchiveIterator

from crawlproject import open_crawl
from tests.revisit.sites import Site, news, product, reported, since
from tests.support.server import Reply


def record_types(file):
    with file.open("rb") as stream:
        found = [(r.rec_headers["WARC-Target-URI"], r.rec_type) for r in ArchiveIterator(stream)]
    return Counter(kind for url, kind in found if url and "robots" not in url and kind != "request")


def test_a_refresh_reports_exactly_what_changed(serve, crawl):
    site = Site(120)
    site.pages["/p9"] = lambda request: Reply(body=product("/p9", extra=f"<p>It is {time.ctime()}.</p>"))
    server = serve(site)
    first = crawl(server.url())
    assert len(first.items) == 120, first

    site.pages["/p1"] = product("/p1", price="19.89")
    site.pages["/p2"] = product("/p2", "/new", extra="<p>Now with a sequel.</p>")
    site.pages["/new"] = product("/new")
    del site.pages["/p3"]
    start = len(server.requests)
    run = crawl(server.url(), CRAWL_MODE="refresh")

    expected = {"/p1": "changed", "/p2": "changed", "/p3": "gone", "/new": "new"}
    assert run.status == 0, run
    assert news(run, server) == expected
    assert "1 new, 2 changed, 1 gone" in run.output
    whole = Counter(path for path, status in since(server, start) if status != 304)
    assert whole == {"/p1": 2, "/p2": 2, "/p3": 1, "/new": 1, "/p9": 1}
    assert len(since(server, start)) == 116 + whole.total()
    assert record_types(crawl.folder / "archive" / "00002.warc.gz") == {"revisit": 117, "response": 4}
    with open_crawl(crawl.folder) as results:
        assert "$19.89" in results.page(server.url("/p1")).text
        assert "$19.99" in results.page(server.url("/p4")).text
        assert results.url(server.url("/p4")).status == 200
        assert results.graph().has_edge(server.url("/p4"), server.url("/"))

    again = crawl(server.url(), CRAWL_MODE="refresh")
    assert again.items == []
    assert reported(crawl, server, "--run", "2") == expected
