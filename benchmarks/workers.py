"""Redis workers: how they scale, the order that they keep, and what a Redis server holds. `speed` has their cost.

``python -m benchmarks.workers [cores] [capacity] [scaling] [order]``; by default the first two.
"""

import sys
import tempfile
import time
from random import Random
from string import ascii_lowercase

import numpy as np

from benchmarks import figures, rig
from crawlproject import open_crawl
from crawlproject.formats import urls
from crawlproject.simulation import graphs, synthetic
from crawlproject.simulation.web import WebGraph
from tests.support.nginx import Nginx
from tests.support.redis import RedisServer
from tests.support.server import Reply, page, prose


def run_workers(crawl, redis: RedisServer, count: int, seeds: list[str], **settings) -> None:
    (file := crawl.cwd / "seeds.txt").write_text("\n".join(seeds))
    settings |= {"CRAWL_BACKEND": "redis", "REDIS_URL": redis.url} if count else {}
    rig.cpu_seconds(*[crawl.start(file, **settings) for _ in range(count or 1)])


def scaling(hosts: int = 48, pages: int = 20, seconds: float = 0.4, connections: int = 4) -> None:
    def route(request):
        number = int(request.path[1:] or 0)
        links = [f"/{link}" for link in range(3 * number + 1, min(3 * number + 4, pages))]
        return Reply(body=page(*links, text=prose((request.host, number))), delay=seconds)

    rates = []
    for count in (1, 4):
        with rig.serving(route) as server, rig.redis() as redis, rig.crawls() as crawl:
            seeds = [server.url("/", f"host{number}.test") for number in range(hosts)]
            run_workers(crawl, redis, count, seeds, CONCURRENT_REQUESTS=connections, ROBOTSTXT_OBEY=False)
            took = max(request.finished for request in server.requests) - server.requests[0].arrived
            rates.append(len({(request.host, request.path) for request in server.requests}) / took)
    print(f"{hosts} hosts that answer in {seconds} s, {connections} connections a worker, from first request to last")
    print(f"  one worker {rates[0]:.1f} pages a second, four {rates[1]:.1f}: {rates[1] / rates[0]:.2f}x (target 3.5)")


def write_hosts(site: Nginx, hosts: int, pages: int) -> list[str]:
    """Write pages with 14 kB of text and 40 links, a tenth of them to other hosts. Return the seeds."""
    rng, names = Random(0), [f"www.host{number}.test" for number in range(hosts)]
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(2, 10))) for _ in range(20_000)]
    paths = ["/index.html", *(f"/articles/{rng.choice(words)}-{number}.html" for number in range(1, pages))]
    for name in names:
        (site.folder / name / "articles").mkdir(parents=True)
        for number, path in enumerate(paths):
            menu, below = paths[:20], paths[5 * number + 1 : 5 * number + 6]
            others = [site.url(rng.choice(paths), rng.choice(names)) for _ in range(4)]
            links = [(link, rng.choice(words)) for link in (*menu, *below, *rng.choices(paths, k=15), *others)]
            text = "".join(f"<p>{' '.join(rng.choices(words, k=50))}</p>" for _ in range(40))
            (site.folder / name / path[1:]).write_text(page(*links, title=f"{name} {path}", text=text))
    return [site.url("/index.html", name) for name in names]


def whole_command(site: Nginx, seeds: list[str], workers: int) -> tuple[int, float, float]:
    """The pages of one ``crawlproject crawl``, its seconds by the clock, and the CPU-seconds of all its processes."""
    with rig.crawls() as crawl:
        before, started = len(site.log), time.monotonic()
        quick = ("--delay", 0, "-s", "CRAWL_DELAY_FACTOR=0")
        cpu = rig.cpu_seconds(crawl.console("crawl", *seeds, "--dir", crawl.folder, "--workers", workers, *quick))
        seconds = time.monotonic() - started
    return sum(status == 200 for _, _, status in site.log[before:]), seconds, cpu


def cores(hosts: int = 40, pages: int = 200) -> None:
    with tempfile.TemporaryDirectory() as folder, rig.nginx(folder, f'location / {{ root "{folder}/$host"; }}') as site:
        seeds, rates, rows = write_hosts(site, hosts, pages), [], []
        whole_command(site, [site.url("/no-such-page")], 2)  # so that all code is compiled
        for workers in (1, 2):
            _, idle, idle_cpu = whole_command(site, [site.url("/no-such-page")], workers)
            fetched, seconds, cpu = whole_command(site, seeds, workers)
            if fetched != hosts * pages:
                raise SystemExit(f"--workers {workers} fetched {fetched} pages, and not {hosts * pages}.")
            rates.append(rate := fetched / (seconds - idle))
            cost = (cpu - idle_cpu) / fetched * 1000
            rows.append([workers, f"{rate:,.0f} ({rate / rates[0]:.2f}×)", f"{cost:.1f}", f"{idle:.1f} s"])
    figures.show(["`--workers`", "Pages a second", "CPU ms a page", "Start and end"], rows)


class Mirror:
    """A graph as a site: each of its hosts is a name on one loopback server."""

    def __init__(self, graph: WebGraph, seconds: float = 0.0) -> None:
        names: dict[str, int] = {}
        self._hosts = [names.setdefault(urls.hostname(graph.url(node)), len(names)) for node in range(len(graph))]
        self._graph, self._seconds = graph, seconds

    def url(self, node: int, port: int | str) -> str:
        return f"http://h{self._hosts[node]}.web.test:{port}/section/{node}.html"

    def __call__(self, request):
        node, port = self.node(request.path), request.host.rpartition(":")[2]
        links = [(self.url(link, port), "more") for link in self._graph.links(node).tolist()]
        return Reply(body=page(*links, text=prose(node)), delay=self._seconds)

    @staticmethod
    def node(path: str) -> int:
        return int(path.removeprefix("/section/").removesuffix(".html"))


def gathered(graph: WebGraph, count: int, budget: int) -> tuple[float, float]:
    """The rank, and the seconds that it took."""
    mirror = Mirror(graph, 0.02)
    with rig.serving(mirror) as server, rig.redis() as redis, rig.crawls() as crawl:
        seeds = [mirror.url(node, server.port) for node in graph.seeds.tolist()]
        settings = {"CRAWL_STRATEGY": "opic", "CRAWL_MAX_PAGES": budget, "ROBOTSTXT_OBEY": False}
        run_workers(crawl, redis, count, seeds, CONCURRENT_REQUESTS=4, **settings)
        rank = graph.rank[np.unique(list(map(mirror.node, server.paths)))].sum()
        return rank, server.requests[-1].arrived - server.requests[0].arrived


def order() -> None:
    webs = {"generated": (synthetic.generate(5000, 40), 1000)}
    for name, budget in (("polblogs", 300), ("uic", 1000), ("pydocs", 1000), ("uk-hosts-1996", 1000)):
        webs[name] = graphs.load(rig.data() / "graphs" / name), budget
    print("PageRank that OPIC gathers for a budget, with 4 connections a worker (target 0.95x)")
    for name, (graph, budget) in webs.items():
        (one, slow), (four, quick) = gathered(graph, 1, budget), gathered(graph, 4, budget)
        result = f"one worker {one:.3f} in {slow:.0f} s, four {four:.3f} in {quick:.0f} s: {four / one:.2f}x"
        print(f"  {name:14} {budget:5} pages: {result}", flush=True)


def capacity(hosts: int = 200, pages: int = 4000, links: int = 50, space: int = 1_000_000) -> None:
    def route(request):
        rng, (name, _, port) = Random(request.host + request.path), request.host.rpartition(":")

        def link() -> str:  # nine in ten stay on their host
            host = name if rng.random() < 0.9 else f"www.host{rng.randrange(hosts)}.test"
            number = int(space / hosts * rng.random() ** 3)
            return f"http://{host}:{port}/articles/{Random(number).randbytes(12).hex()}-{number}.html"

        return page(*(link() for _ in range(links)), text="".join(prose((request.path, n)) for n in range(100)))

    with rig.serving(route) as server, rig.redis() as redis, rig.crawls() as crawl:
        seeds, before = [server.url("/", f"www.host{number}.test") for number in range(hosts)], rig.redis_cpu(redis)
        run_workers(crawl, redis, 2, seeds, CRAWL_MAX_PAGES=pages, ROBOTSTXT_OBEY=False)
        cpu, client = rig.redis_cpu(redis) - before, redis.client()
        with open_crawl(crawl.folder) as results:
            known = sum(1 for _ in results.urls())

        def memory(kind: str) -> int:
            return sum(client.memory_usage(key, samples=0) for key in client.scan_iter(f"web:crawl:{kind}:*"))

        facts = [fact for key in client.scan_iter("web:crawl:facts:*") for fact in client.hgetall(key).items()]
        of_links = sum(len(name) + len(value) + 70 for name, value in facts if name.startswith(b"l"))  # with its entry
        rows = {
            "Known URL": f"{(memory('urls') + memory('rows')) / known:.0f} B",
            "Link": f"{of_links / pages / links:.0f} B",
            "Fetched page": f"{(memory('facts') - of_links) / pages:,.0f} B, {cpu / pages * 1000:.2f} CPU ms",
        }
        figures.show(["For each", "Redis needs"], rows.items())


PARTS = {part.__name__: part for part in (cores, scaling, order, capacity)}


def main(names) -> None:
    for name in names:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:] or ["cores", "capacity"])
