"""What a new link costs the frontier with no site in ``CRAWL_SITES``, with one, and with a thousand."""

import time

from crawlproject.frontier.scope import ScopeSettings
from crawlproject.model import Links, Via
from crawlproject.options.sites import read_sites
from crawlproject.storage.sqlite import SqliteStore
from tests.frontier.building import build_frontier

PAGES, LINKS, ROUNDS = 200, 100, 5
LAYOUTS = {
    "a domain each": ("https://site{}.org/docs/", "domain"),
    "folders of one host": ("https://example.org/site{}/", "prefix"),
}


def microseconds(seed: str, scope: str, count: int) -> float:
    """Return the CPU time for each link. The links are the same whatever the number of sites."""
    sites = [{"seeds": seed.format(n), "scope": scope, "deny": f"/print{n}/", "max_pages": 10} for n in range(count)]
    store = SqliteStore.temporary()
    frontier, _ = build_frontier(store, "bfs", time.time, scope=ScopeSettings(form=scope, sites=read_sites(sites)))
    home = seed.format(count // 2)
    source = frontier.intake.add_seed(home)
    pages = [Links(Via.LINK, [f"{home}{page}/{link}" for link in range(LINKS)]) for page in range(PAGES)]
    start = time.process_time()
    for links in pages:
        frontier.intake.add_links(source, links)
    seconds = time.process_time() - start
    if frontier.queues.pending != 1 + PAGES * LINKS:
        raise SystemExit("Some links were not queued.")
    store.close()
    return seconds / (PAGES * LINKS) * 1e6


def main() -> None:
    print(f"{f'CPU µs a link (best of {ROUNDS})':28} {'no site':>8} {'1':>6} {'1,000':>6} {'ratio':>6}")
    for name, (seed, scope) in LAYOUTS.items():
        rounds = [[microseconds(seed, scope, count) for count in (0, 1, 1000)] for _ in range(ROUNDS)]
        none, one, thousand = map(min, zip(*rounds, strict=True))
        print(f"  {name:26} {none:8.1f} {one:6.1f} {thousand:6.1f} {thousand / one:6.2f}", flush=True)


if __name__ == "__main__":
    main()
