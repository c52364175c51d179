"""Real refreshes, judged by the server's record."""

import os
import time
from collections import Counter

from crawlproject import open_crawl
from tests.revisit.sites import Site, check_archive, news, product, record_types, reported, since
from tests.support.server import Reply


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
    assert record_types(crawl.folder / "archive" / "00003.warc.gz") == {"revisit": 120, "response": 1}  # the 404
    check_archive(crawl.folder)
    assert reported(crawl, server, "--run", "2") == expected


def test_the_same_against_nginx(nginx, crawl, tmp_path):
    root = tmp_path / "site"
    root.mkdir()

    def write(path, html, hours_ago):
        file = root / (path[1:] or "index.html")
        file.write_text(html)
        os.utime(file, (time.time() - hours_ago * 3600,) * 2)

    for path, html in Site(120).pages.items():
        write(path, html, 2)
    write("/p9", product("/p9", extra='<p>It is <!--# echo var="date_gmt" -->.</p>'), 2)
    directives = "default_type text/html; gzip on; location = /p9 { ssi on; } location ~ 0$ { etag off; }"
    server = nginx(root, directives)
    assert len(crawl(server.url()).items) == 120

    write("/p1", product("/p1", price="19.89"), 1)
    write("/p2", product("/p2", "/new"), 1)
    write("/new", product("/new"), 1)
    (root / "p3").unlink()
    start = len(server.log)
    run = crawl(CRAWL_MODE="refresh")
    assert news(run, server) == {"/p1": "changed", "/p2": "changed", "/p3": "gone", "/new": "new"}, run
    log = server.log[start:]
    assert {path for _, path, status in log if status != 304} - {"/robots.txt", "/sitemap.xml"} == {
        "/p1",
        "/p2",
        "/p3",
        "/new",
        "/p9",
    }
    assert sum(status == 304 for *_, status in log) == 116


def test_a_killed_refresh_resumes_and_reports_all_its_changes(serve, crawl):
    site, fuse = Site(100), 0

    def route(request):
        nonlocal fuse
        fuse -= 1
        if fuse == 0:
            crawl.runs[-1].process.kill()
        return site(request)

    server = serve(route)
    crawl(server.url())
    edited = site.paths[::4]
    site.pages |= {path: product(path, price="1") for path in edited}
    fuse, first = 75, len(server.requests)
    killed = crawl(CRAWL_MODE="refresh")
    start, asked = len(server.requests), dict(since(server, first))
    resumed = crawl(CRAWL_MODE="refresh")

    assert (killed.status, resumed.status) == (-9, 0), resumed
    assert "Resuming the refresh of" in resumed.output
    assert "0 new, 25 changed, 0 gone" in resumed.output
    # A commit by the clock moves those by the count, so what is certain is how much is repeated: 32, and one in flight.
    assert len(asked.keys() & dict(since(server, start))) <= 32 + 1 < len(asked) - 20
    expected = dict.fromkeys(edited, "changed")
    assert news(killed, server) | news(resumed, server) == expected
    assert reported(crawl, server) == expected
    check_archive(crawl.folder)


def test_a_refresh_that_ran_out_of_time_is_followed_by_a_whole_new_run(serve, crawl):
    site = Site(60)
    server = serve(site)
    crawl(server.url())
    stopped = crawl(CRAWL_MODE="refresh", CLOSESPIDER_TIMEOUT=1, DOWNLOAD_DELAY=0.1)
    assert "Stopped: the time limit is reached" in stopped.output
    assert "CRAWL_MODE=refresh" in stopped.output.partition("Go on")[2]

    start = len(server.requests)
    run = crawl(CRAWL_MODE="refresh")
    assert "(run 3, 60 queued)" in run.output
    assert sorted(since(server, start)) == sorted((path, 304) for path in site.pages)


def test_a_refresh_needs_a_folder(serve, crawl):
    run = crawl(serve({}).url(), CRAWL_MODE="refresh", CRAWL_DIR=None)
    assert run.status == 1
    assert "needs CRAWL_DIR" in run.output
    assert "Traceback" not in run.output
    assert not (crawl.cwd / "crawls").exists()
