"""A site whose pages can be edited, and which answers conditional requests."""

import json
from zlib import crc32

from tests.support.server import Reply, page, prose


class Site:
    """`pages` maps a path to HTML, which gets an ETag; or to any other route, which is served as it is."""

    def __init__(self, size):
        self.paths = [f"/p{number}" for number in range(1, size)]
        self.pages = {"/": page(*self.paths, title="Home")}
        self.pages |= {path: product(path) for path in self.paths}

    def __call__(self, request):
        body = self.pages.get(request.path)
        if not isinstance(body, str):
            return body(request) if callable(body) else body
        etag = f'"{crc32(body.encode())}"'
        return Reply(304 if request.headers["If-None-Match"] == etag else 200, {"ETag": etag}, body)


def product(path, *links, price="19.99", extra=""):
    return page("/", *links, title=f"Product {path}", text=f"{prose(path)}<p>Price: ${price}</p>{extra}")


def since(server, start):
    """(path, status) of the requests from this place in the server's record on, without robots.txt."""
    return [(request.path, request.status) for request in server.requests[start:] if request.path != "/robots.txt"]


def news(run, server):
    """A feed as {path: change}."""
    assert len({item["url"] for item in run.items}) == len(run.items)
    return {item["url"].removeprefix(server.url("")): item["change"] for item in run.items}


def reported(crawl, server, *args):
    """`results changes` as {path: change}."""
    run = crawl.scrapy("results", "changes", crawl.folder, "--format", "jsonl", *args)
    assert run.status == 0, run
    return {row["url"].removeprefix(server.url("")): row["change"] for row in map(json.loads, run.stdout.splitlines())}
