"""A frontier on a graph and a clock that the test controls."""

from random import Random

from crawlproject.formats import urls
from crawlproject.frontier.core import Frontier, Policy
from crawlproject.frontier.model import Links, Via, Visit
from crawlproject.frontier.sqlite import SqliteStore
from strategies import Context
from strategies.selection import STRATEGIES


class Clock:
    now = 1_000_000.0

    def __call__(self):
        return self.now


def random_web(seed, pages=120, hosts=4, links=4):
    """{url: [url]}, all reachable from the first."""
    rng = Random(seed)
    names = [f"http://h{rng.randrange(hosts)}.test/d{rng.randrange(5)}/{n}" for n in range(pages)]
    web = {name: [names[int(pages * rng.random() ** 2)] for _ in range(rng.randrange(links * 2))] for name in names}
    for n in range(1, pages):
        web[names[rng.randrange(n)]].append(names[n])
    return {name: [link for link in dict.fromkeys(found) if link != name] for name, found in web.items()}


class Walk:
    def __init__(self, web, strategy="opic", path=None, executor=None, **policy):
        self.web, self.strategy, self.path, self.executor, self.policy = web, strategy, path, executor, policy
        self.clock = Clock()
        self.order = []
        self.open()

    def open(self):
        path = self.path
        self.store = SqliteStore.connect(path, create=not path.exists()) if path else SqliteStore.temporary()
        strategy = STRATEGIES.get(self.strategy, self.strategy)(Context(random=Random(0)))
        self.frontier = Frontier(self.store, strategy, Policy(**self.policy), self.clock, self.executor)
        self.frontier.intake.add_seed(next(iter(self.web)))

    def crash(self):
        self.store.close()
        self.open()

    def restart(self):
        self.frontier.commit(closing=True)
        self.crash()

    def id(self, url):
        return self.frontier.intake.index.get(urls.key(url))

    def finish(self, lease):
        self.order.append(lease.url)
        self.frontier.finish(lease, Visit(links=[Links(Via.LINK, self.web[lease.url])]))

    def run(self, pages=None):
        while pages is None or len(self.order) < pages:
            if lease := self.frontier.lease():
                self.finish(lease)
            elif not self.frontier.scoring.stalled and not self.frontier.catch_up():
                break
        return self.order
