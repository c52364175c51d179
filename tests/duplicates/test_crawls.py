"""Real crawls: the feed, the archive, the summary and ``scrapy results``."""

import json

from scrapy import Spider
from warcio import ArchiveIterator

from crawlproject.results import open_crawl
from tests.duplicates import sites
from tests.duplicates.sites import HOME, html, link, words
from tests.support import Reply


def serving(site):
    return lambda request: None if request.path == "/robots.txt" else site(HOME + request.path)


def test_a_gallery_is_learned_across_a_kill_and_explained(serve, crawl):
    gallery = sites.Gallery(3)
    routes = serving(gallery)

    def route(request):
        if len(server.pages) == 75 and len(crawl.runs) == 1:
            crawl.runs[0].kill()
        return routes(request)

    server = serve(route)
    assert crawl(server.url()).status < 0
    run = crawl(server.url(), CONCURRENT_REQUESTS_PER_DOMAIN=8)
    assert run.status == 0, run
    assert len(set(server.pages)) <= 100
    assert {gallery.content(HOME + path) for path in server.pages} >= set(range(40))
    for name in gallery.options:
        assert f"Rule     ?{name}= makes no difference on {server.url()}" in run.output

    with open_crawl(run.folder) as results:
        hidden = [url for url in results.urls() if url.reason == "URL rule"]
    assert all(gallery.content(url.url) == gallery.content(url.duplicate_of) for url in hidden)
    text = crawl.scrapy("results", "why", run.folder, hidden[0].url).stdout
    for part in (
        "skipped: URL rule",
        hidden[0].found_on,
        hidden[0].duplicate_of,
        "pairs agreed",
        "URLs saved",
        "Score",
    ):
        assert part in text
    rows = map(json.loads, crawl.scrapy("results", "rules", run.folder, "--format", "jsonl").stdout.splitlines())
    assert sum(row["saved"] for row in rows) >= len(hidden) > 200
    unknown = json.loads(crawl.scrapy("results", "why", run.folder, f"{hidden[0].url}x", "--format", "jsonl").stdout)
    assert (unknown["state"], unknown["nearest"][0]) == ("unknown", hidden[0].url)


def test_copies_are_named_and_archived_once_and_a_trap_is_reported(serve, crawl):
    article = "".join(f"<p>{words(n, count=20)}</p>" for n in range(10))
    pages = {
        "/first": html("Story", article),
        "/exact": Reply(headers={"X-Own": "yes"}, body=html("Story", article)),
        "/restyled": html("Story", article.replace("p>", "div>")),
        "/edited": html("Story", f"{article}<p>Corrected on Monday"),
        "/short": html("Story", "Another one"),
    }
    pages["/"] = html("Home", "".join(link(path, path) for path in [*pages, "/files/"]))
    trap = serving(sites.growing_paths(0))
    server = serve(lambda request: pages.get(request.path) or trap(request))
    run = crawl(server.url(), CRAWL_STRATEGY="bfs")
    first = server.url("/first")
    labels = [(item["duplicate_of"], item["similar_to"]) for item in run.items[1:6]]
    assert labels == [(None, None), (first, None), (first, None), (None, first), (None, None)], run
    assert run.status == 0
    assert "1 parked" in run.output
    assert "Parked   URLs below pages with nothing new" in run.output

    with open_crawl(run.folder) as results:
        copy = results.page(server.url("/exact"))
        assert (copy.url, copy.text, copy.headers["x-own"]) == (server.url("/exact"), pages["/first"], "yes")
        assert results.url(server.url("/exact")).duplicate_of == results.url(server.url("/edited")).similar_to == first
    (file,) = run.folder.glob("archive/*.warc.gz")
    with file.open("rb") as stream:
        records = {}
        for record in ArchiveIterator(stream, check_digests="raise"):
            records[record.rec_type, record.rec_headers["WARC-Target-URI"]] = (
                record.rec_headers,
                record.raw_stream.read(),
            )
    assert [key for key in records if key[0] == "revisit"] == [("revisit", server.url("/exact"))]
    (revisit, body), (original, _) = records["revisit", server.url("/exact")], records["response", first]
    assert body == b""
    assert revisit["WARC-Payload-Digest"] == original["WARC-Payload-Digest"]
    refers = [revisit[f"WARC-Refers-To{end}"] for end in ("", "-Target-URI", "-Date")]
    assert refers == [original[f"WARC-{name}"] for name in ("Record-ID", "Target-URI", "Date")]


class Follower(Spider):
    async def start(self):
        from scrapy import Request

        yield Request(self.seeds)

    def parse(self, response):
        yield from response.follow_all(css="a")


def test_another_project_s_spider_gets_it_only_by_asking(serve, crawl):
    gallery = sites.Gallery(0, albums=12)
    server = serve(serving(gallery))
    settings = {"spider": Follower, "addon": True, "CRAWL_MAX_PAGES": 90}
    assert crawl(server.url(), CRAWL_DUPLICATES=True, **settings).status == 0
    assert len(server.pages) < 60
    assert {gallery.content(HOME + path) for path in server.pages} >= set(range(12))
    before = len(server.pages)
    assert crawl(server.url(), **settings).status == 0
    assert len(server.pages) - before == 90
