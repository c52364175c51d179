"""A frontier on a graph and a clock that the test controls."""

from random import Random

from crawlproject.formats import urls
from crawlproject.model import Links, Via, Visit
from crawlproject.storage.sqlite import SqliteStore
from tests.frontier.building import build_frontier
from tests.frontier.crew import Worker, new_server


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


def open_frontier(server, store, strategy, policy, clock, seeds, executor=None):
    """On the embedded store, or with a `server` as its only worker. Return it, and that worker."""
    if server is None:
        frontier, _ = build_frontier(store, strategy, clock, executor, **policy)
        for seed in seeds:
            frontier.intake.add_seed(seed)
        return frontier, None
    worker = Worker(server, "only", store, strategy, policy, clock, executor)
    for seed in seeds:
        worker.frontier.intake.add_seed(seed)
    worker.sync(verdict="")
    return worker.frontier, worker


def close(frontier, worker):
    worker.leave("finished" if frontier.run.ended else "") if worker else frontier.commit(closing=True)


class Walk:
    """With a `redis` client the frontier is a worker, and each of the tests' promises must hold all the same."""

    def __init__(self, web, strategy="opic", path=None, executor=None, redis=None, **policy):
        self.web, self.strategy, self.path, self.executor, self.policy = web, strategy, path, executor, policy
        self.server = redis and new_server(redis)
        self.clock = Clock()
        self.order, self.committed = [], 0
        self.open()

    def open(self):
        path, seeds = self.path, [next(iter(self.web))]
        self.store = SqliteStore.connect(path, create=not path.exists()) if path else SqliteStore.temporary()
        self.frontier, self.worker = open_frontier(
            self.server, self.store, self.strategy, self.policy, self.clock, seeds, self.executor
        )

    def commit(self):
        self.worker.sync(verdict="") if self.worker else self.frontier.commit()
        self.committed = len(self.order)

    def catch_up(self):
        if self.worker and self.worker.is_waiting:
            self.commit()

    def lease(self):
        self.catch_up()
        return self.frontier.lease()

    def crash(self):
        self.store.close()
        self.open()

    def restart(self):
        close(self.frontier, self.worker)
        self.crash()

    def id(self, url):
        return self.frontier.intake.index.get(urls.key(url))

    def finish(self, lease):
        self.order.append(lease.url)
        self.frontier.finish(lease, Visit(links=[Links(Via.LINK, self.web[lease.url])]))

    def run(self, pages=None):
        while pages is None or len(self.order) < pages:
            if lease := self.lease():
                self.finish(lease)
            elif not self.frontier.scoring.stalled and not self.frontier.catch_up():
                break
        return self.order
