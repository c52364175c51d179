"""A crawl of 200 uneven hosts, beside the least time that politeness allows and beside stock Scrapy."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import NamedTuple

from benchmarks import figures, rig
from benchmarks.stock_follower import Follower
from tests.support.server import Reply, Server, page

HOSTS = 200
GAP = 0.5
CONNECTIONS = 64
SETTINGS = {
    "CONCURRENT_REQUESTS": CONNECTIONS,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    "ROBOTSTXT_OBEY": True,
}


class Plan(NamedTuple):
    pages: int
    response_time: float


def plans(stretch: float) -> list[Plan]:
    """A few large hosts and many small ones, in no order, that answer in 10 to 300 ms."""
    rng = Random(0)
    sizes = [round(40 / rank**0.55) for rank in range(1, HOSTS + 1)]
    rng.shuffle(sizes)
    return [Plan(size, stretch * 0.01 * 30 ** rng.random()) for size in sizes]


def least_time(hosts: list[Plan], delay: float) -> float:
    """No polite crawl beats its longest host, nor its connections' total. robots.txt is one more request."""
    longest = max((plan.pages + 1) * plan.response_time + plan.pages * delay for plan in hosts)
    return max(longest, sum((plan.pages + 1) * plan.response_time for plan in hosts) / CONNECTIONS)


def routes(plan: Plan) -> dict[str, Reply]:
    """A tree in which each page links to eight more."""
    paths = [f"/{number}" for number in range(plan.pages)]
    bodies = {path: page(*paths[8 * number + 1 : 8 * number + 9]) for number, path in enumerate(paths)}
    bodies["/robots.txt"] = "User-agent: *\nDisallow: /private\n"
    return {path: Reply(body=body, delay=plan.response_time) for path, body in bodies.items()}


def measure(hosts: list[Plan], servers: list[Server], **project) -> tuple[float, list[float]]:
    """From the servers' record: the crawl's length, and the gaps from each response to its host's next request."""
    for server in servers:
        server.requests.clear()
    with rig.crawls() as crawl:
        run = crawl(*(server.url("/0") for server in servers), timeout=300, **SETTINGS, **project)
        if run.status or [len(server.pages) for server in servers] != [plan.pages for plan in hosts]:
            raise SystemExit(f"The crawl did not fetch each page once:\n{run.output[-2000:]}")
    requests = [request for server in servers for request in server.requests]
    seconds = max(request.finished for request in requests) - min(request.arrived for request in requests)
    return seconds, [gap for server in servers for gap in server.gaps(since="finished")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.politeness", description=__doc__)
    explained = "multiplies the delay and the response times, for a machine whose CPU would be the limit"
    parser.add_argument("--stretch", type=float, default=1, help=explained)
    stretch = parser.parse_args().stretch
    hosts, delay = plans(stretch), stretch * GAP
    least = least_time(hosts, delay)
    servers = [Server(routes(plan), f"127.0.0.{number}") for number, plan in enumerate(hosts, 1)]
    for server in servers:
        server.start()
    try:
        ours = measure(hosts, servers, DOWNLOAD_DELAY=delay)
        stock = measure(hosts, servers, DOWNLOAD_DELAY=delay, spider=Follower)
    finally:
        with ThreadPoolExecutor(64) as pool:
            list(pool.map(Server.close, servers))

    rows = [
        [name, f"{seconds / least:.2f}×", f"{sum(gap < delay for gap in gaps)} of {len(gaps)}"]
        for name, (seconds, gaps) in {"Ours": ours, "Stock Scrapy": stock}.items()
    ]
    figures.show(["Crawler", "Time against the least", "Gaps too short"], rows)
    if min(ours[1]) < delay:
        raise SystemExit(f"One of our gaps was only {min(ours[1]):.4f} s.")


if __name__ == "__main__":
    main()
