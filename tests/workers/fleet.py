"""Real workers on a real Redis, against a web of several hosts."""

import random
import time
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

    def wait_for(self, redis, count, crawl="web"):
        """Answer nothing more until so many workers have joined, however slowly they start."""
        client, routes, is_open = redis.client(), self.server.routes, False

        def held(request):
            nonlocal is_open
            deadline = time.monotonic() + 20
            while not is_open and members(client, crawl) < count and time.monotonic() < deadline:
                time.sleep(0.02)
            is_open = True
            return routes(request)

        self.server.routes = held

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


def shared(redis, **settings):
    return {"CRAWL_BACKEND": "redis", "REDIS_URL": redis.url, **settings}


def command(crawl, redis, *words):
    """`scrapy workers`, on this server."""
    return crawl.scrapy("workers", *words, "-s", f"REDIS_URL={redis.url}")


def members(client, name="web"):
    return client.hlen(f"{name}:crawl:workers")


def failed_with(run, *words):
    output = run.wait().output
    is_plain = "Traceback" not in output and "Finished" not in output
    return run.status == 1 and is_plain and all(word in output for word in words)
