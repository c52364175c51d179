"""Small sites that misbehave, and several of them for one crawl."""

import time

from crawlproject.results import open_crawl
from tests.support import Reply, page
from tests.support.server import prose

# The crawler and the server read one clock, but the crawler's stored times pass through the wall clock.
SLACK = 0.002


def wide(pages):
    """A home page that links to /1 ... /pages."""
    paths = [f"/{number}" for number in range(1, pages + 1)]
    return {"/": page(*paths)} | dict.fromkeys(paths, page())


def chain(pages):
    """A home page that links to /1, which links to /2, and so on."""
    paths = ["/", *(f"/{number}" for number in range(1, pages + 1))]
    return {path: page(*paths[index + 1 : index + 2], text=prose(path)) for index, path in enumerate(paths)}


def robots(*lines):
    return {"/robots.txt": "\n".join(["User-agent: *", *lines, ""])}


def slow(routes, seconds):
    return {path: Reply(body=body, delay=seconds) for path, body in routes.items()}


def at_first(times, reply, then):
    """A route that gives `reply` this many times."""
    replies = [reply] * times
    return lambda request: replies.pop() if replies else then


def wait(seconds, status=429):
    return Reply(status, {"Retry-After": seconds})


def outage(routes, reply, seconds, *, start="/2", robots_too=True):
    """From the first request for `start`, every path gives `reply` for a while."""
    began = []

    def route(request):
        if request.path == start and not began:
            began.append(time.monotonic())
        spared = request.path == "/robots.txt" and not robots_too
        return reply if began and time.monotonic() < began[0] + seconds and not spared else routes.get(request.path)

    return route


class Web(dict):
    """A server for each name, reached as NAME.test."""

    def __init__(self, serve, **sites):
        super().__init__({name: serve(routes) for name, routes in sites.items()})

    def url(self, name, path="/"):
        return self[name].url(path, f"{name}.test")

    @property
    def seeds(self):
        return [self.url(name) for name in self]

    def fetched(self, run):
        """The paths of each site's items with status 200, sorted."""
        found = {name: [] for name in self}
        for item in run.items:
            if item["status"] == 200:
                host, _, path = item["url"].partition("//")[2].partition("/")
                found[host.partition(".")[0]].append(f"/{path}")
        return {name: sorted(paths) for name, paths in found.items()}


def pages_of(routes):
    return sorted(path for path in routes if path != "/robots.txt")


def gaps_after(server, status):
    """The silence after each answer with this status."""
    return [gap for request, gap in zip(server.requests, server.gaps(), strict=False) if request.status == status]


def statuses(crawl):
    with open_crawl(crawl.folder) as results:
        return {status.url: status for status in results.urls()}
