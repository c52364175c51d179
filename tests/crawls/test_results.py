"""The feed, the archive and `open_crawl` tell what the server sent."""

import gzip
import shutil
from datetime import UTC, datetime

import pytest
from warcio import ArchiveIterator

from crawlproject.results import CrawlError, open_crawl
from tests.support import Reply, page, redirect, site

GREEK = page(title="Καλημέρα")


def test_a_small_site_is_read_back(serve, crawl):
    headers = [("Content-Type", "text/html; charset=iso-8859-7"), ("Content-Encoding", "gzip")]
    headers += [("Vary", "Accept"), ("Vary", "Origin"), ("Set-Cookie", "id=hunter2")]
    home = page(("/greek", "In Greek"), ("/old", "Moved"), "/missing", "/private", "http://elsewhere.test/", title="Hi")
    server = serve(
        {
            "/robots.txt": "User-agent: *\nDisallow: /private",
            "/": home,
            "/greek": Reply(headers=headers, body=gzip.compress(GREEK.encode("iso-8859-7"))),
            "/old": redirect("/new", 301),
            "/new": page(("/", "Home"), "/later"),
        }
    )
    url, started = server.url, datetime.now(UTC).replace(microsecond=0)
    run = crawl(url(), CRAWL_STRATEGY="bfs", CRAWL_DENY="later")
    assert [item["url"] for item in run.items] == [url(), url("/greek"), url("/new"), url("/missing")], run
    item = run.items[1]
    assert started <= datetime.fromisoformat(item.pop("fetched_at")) <= datetime.now(UTC)
    assert item == {
        "url": url("/greek"),
        "status": 200,
        "title": "Καλημέρα",
        "content_type": "text/html",
        "size": len(GREEK),
        "depth": 1,
        "found_on": url(),
        "noindex": False,
        "error": None,
        "duplicate_of": None,
        "similar_to": None,
        "change": "new",
        "redirects_to": None,
    }

    with open_crawl(run.folder) as results:
        greek = results.page(url("/greek#top"))
        assert (greek.url, greek.status, greek.text) == (url("/greek"), 200, GREEK)
        assert greek.headers["vary"] == "Accept, Origin"
        assert (results.page(url("/old")).status, results.page(url("/old")).headers["location"]) == (301, "/new")
        assert results.page(url("/private")) is results.page("not a URL") is None
        assert [(found.url, found.state, found.reason, found.status) for found in results.urls()] == [
            (url(), "done", "", 200),
            (url("/greek"), "done", "", 200),
            (url("/old"), "done", "redirected", 301),
            (url("/missing"), "done", "", 404),
            (url("/private"), "skipped", "robots.txt", None),
            ("http://elsewhere.test/", "skipped", "out of scope", None),
            (url("/new"), "done", "", 200),
            (url("/later"), "skipped", "denied", None),
        ]
        graph = results.graph()
        assert list(graph) == [found.url for found in results.urls()]
    assert graph.nodes[url()] == {"state": "done", "depth": 0, "status": 200, "title": "Hi"}
    assert graph.edges[url(), url("/old")] == {"anchor": "Moved", "position": 1, "redirect": False}
    assert graph.edges[url("/old"), url("/new")]["redirect"]
    assert graph.number_of_edges() == 8

    (file,) = run.folder.glob("archive/*.warc.gz")
    with file.open("rb") as stream:
        records = [(record.rec_type, record.rec_headers["WARC-Target-URI"]) for record in ArchiveIterator(stream)]
    exchanges = [(kind, url(path)) for path in server.paths for kind in ("response", "request")]
    assert records == [("warcinfo", None), *exchanges]
    assert b"hunter2" not in gzip.decompress(file.read_bytes())

    moved = shutil.move(run.folder, run.folder.with_name("moved #1?"))
    with open_crawl(moved) as results:
        assert results.page(url()).text == home
        (moved / "archive" / file.name).write_bytes(b"")
        with pytest.raises(CrawlError, match="cut short"):
            results.page(url())


def test_a_running_crawl_is_read_as_of_one_commit(serve, crawl):
    routes, readers = site(300), []

    def route(request):
        if len(server.pages) == 100:
            readers.extend([open_crawl(crawl.folder), open_crawl(crawl.folder)])
            readers.pop().close()
        return routes.get(request.path)

    server = serve(route)
    assert crawl(server.url()).status == 0
    with readers[0] as results:  # only now, when the crawl has gone on and ended
        done = [found.url for found in results.urls() if found.state == "done"]
        assert 50 <= len(done) < 100
        assert sorted(done) == sorted(map(server.url, server.pages[: len(done)]))
        assert all(results.page(server.url(path)).text == routes[path] for path in server.pages[: len(done)])
        assert {source for source, _ in results.graph().edges} <= set(done)
    with open_crawl(crawl.folder) as results:
        assert [found.state for found in results.urls()] == ["done"] * 300


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(CrawlError, match="not a crawl folder"):
        open_crawl(tmp_path)
    assert not list(tmp_path.iterdir())
