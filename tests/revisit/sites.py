"""A site whose pages can be edited, and which answers conditional requests."""

import json
from collections import Counter
from zlib import crc32

from warcio import ArchiveIterator

from tests.support.server import Reply, page, prose


class Site:
    """`pages` maps a path to HTML, which gets an ETag; or to any other route, which is served as it is."""

    def __init__(self, size):
        self.paths = [f"/p{number}" for number in range(1, size)]
        self.pages = {"/": page(*self.paths, title="Home")}
        self.pages |= {path: product(path) for path in self.paths}

    @classmethod
    def of(cls, pages):
        """These pages, and a home page that links to them."""
        site = cls(1)
        site.pages = {"/": page(*pages, title="Home"), **pages}
        return site

    def __call__(self, request):
        body = self.pages.get(request.path)
        if not isinstance(body, str):
            return body(request) if callable(body) else body
        return tagged(body)(request)


def tagged(body, headers=()):
    """A route with an ETag."""
    etag = f'"{crc32(body.encode() if isinstance(body, str) else body)}"'
    headers = {"ETag": etag, **dict(headers)}
    return lambda request: Reply(304 if request.headers["If-None-Match"] == etag else 200, headers, body)


def product(path, *links, price="19.99", extra=""):
    return page("/", *links, title=f"Product {path}", text=f"{prose(path)}<p>Price: ${price}</p>{extra}")


def since(server, start):
    """(path, status) of the requests from this place in the server's record on, without robots.txt."""
    return [(request.path, request.status) for request in server.requests[start:] if request.path != "/robots.txt"]


def news(run, server):
    """A feed as {path: change}."""
    assert len({item["url"] for item in run.items}) == len(run.items)
    return {item["url"].removeprefix(server.url("")): item["change"] for item in run.items}


def record_types(file):
    with file.open("rb") as stream:
        found = [(r.rec_headers["WARC-Target-URI"], r.rec_type) for r in ArchiveIterator(stream)]
    return Counter(kind for url, kind in found if url and "robots" not in url and kind != "request")


def check_archive(folder):
    """What `warcio check` does, and that each revisit record names a response."""
    responses = set()
    for file in sorted(folder.glob("archive/*.warc.gz")):
        with file.open("rb") as stream:
            for record in ArchiveIterator(stream, check_digests=True):
                record.content_stream().read()
                assert record.digest_checker.passed is not False, record.digest_checker.problems
                if record.rec_type == "response":
                    responses.add(record.rec_headers["WARC-Record-ID"])
                assert record.rec_type != "revisit" or record.rec_headers["WARC-Refers-To"] in responses


def reported(crawl, server, *args):
    """`results changes` as {path: change}."""
    run = crawl.scrapy("results", "changes", crawl.folder, "--format", "jsonl", *args)
    assert run.status == 0, run
    return {row["url"].removeprefix(server.url("")): row["change"] for row in map(json.loads, run.stdout.splitlines())}
