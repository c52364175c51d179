"""Real workers on a real Redis, against a web of several hosts."""

import random
from collections import Counter

from tests.support.server import page, prose


class Web:
    """`hosts` names on one loopback server, each with `pages` pages that also link to the other hosts."""

    def __init__(self, serve, crawl, hosts, pages):
        self.names = [f"h{number}.web.test" for number in range(hosts)]
        self.routes = {}
        self.server = serve(lambda request: self.routes.get((request.host.rpartition(":")[0], request.path)))
        crawl.hosts |= dict.fromkeys(self.names, "127.0.0.1")
        rng, paths = random.Random(0), ["/", *(f"/{number}" for number in range(1, pages))]
        for place, name in enumerate(self.names):
            for number, path in enumerate(paths):
                links = [*paths[3 * number + 1 : 3 * number + 4], self.url(rng.choice(self.names), rng.choice(paths))]
                links += [self.url(other) for other in self.names[2 * place + 1 : 2 * place + 3]] * (number == 0)
                self.routes[name, path] = page(*links, title=f"{name} {path}", text=prose((name, path)))

    def url(self, name=None, path="/"):
        return self.server.url(path, name or self.names[0])

    def fetches(self, start=0):
        """How often each (host, path) was asked for, without robots.txt."""
        asked = ((request.host.rpartition(":")[0], request.path) for request in self.server.requests[start:])
        return Counter(pair for pair in asked if pair[1] != "/robots.txt")


def workers(crawl, redis, count, *seeds, **settings):
    return [crawl.start(*seeds, CRAWL_BACKEND="redis", REDIS_URL=redis.url, **settings) for _ in range(count)]


def statuses(runs):
    return [run.wait().status for run in runs]
