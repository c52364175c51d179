"""How soon crawlers reach the content of real web applications, and whether they end, by the servers' records.

``python -m benchmarks.applications --help`` has the options.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import figures, rig
from benchmarks.sites import articles, cgit, dokuwiki, mediawiki
from benchmarks.stock import Stock
from tests.support.crawls import Crawls, Run
from tests.support.server import Request
from tests.support.shop import Shop
from tests.support.shop_spider import Products

PACKAGED = {"mediawiki": mediawiki, "dokuwiki": dokuwiki, "cgit": cgit}
APPLICATIONS = {"mediawiki": "MediaWiki", "dokuwiki": "DokuWiki", "cgit": "cgit", "shop": "Shop"}
QUOTED = ["mediawiki", "cgit", "shop"]
SHARE = 0.9
BUDGET = 400
STALL_TIMEOUT = 300
"""Seconds without a request, after which a crawl counts as stuck."""


@dataclass(frozen=True)
class Site:
    route: Callable
    seed: str
    content: dict[str, int]
    """For each path that shows an article or a product, its number."""
    stock_spider: type = Stock
    uses_addon: bool = False
    """Whether our orders steer the stock spider through the add-on, in place of the ``web`` spider."""
    settings: dict = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(set(self.content.values()))


@contextmanager
def build(name: str, options: argparse.Namespace) -> Iterator[Site]:
    if name not in PACKAGED:
        shop = Shop(options.products)
        content = {product.path: product.id for product in shop.products.values()}
        yield Site(shop, "/", content, Products, uses_addon=True)
        return
    application, written = PACKAGED[name], articles.make_articles(options.articles)
    content = {path: number for number, article in enumerate(written) for path in application.paths(article)}
    settings = {"ROBOTSTXT_OBEY": False} if application is cgit else {}  # every page of cgit says nofollow
    with tempfile.TemporaryDirectory() as folder, application.site(Path(folder), written) as route:
        yield Site(route, application.SEED, content, settings=settings)


def start(crawls: Crawls, seed: str, site: Site, crawler: str, connections: int) -> Run:
    settings = site.settings | {"CONCURRENT_REQUESTS_PER_DOMAIN": connections, "DOWNLOAD_DELAY": 0}
    if crawler == "stock":
        return crawls.start(seed, spider=site.stock_spider, **settings)
    settings["CRAWL_STRATEGY"] = crawler
    if site.uses_addon:
        return crawls.start(seed, spider=site.stock_spider, addon=True, CRAWL_DELAY_FACTOR=0, **settings)
    return crawls.start(seed, **settings)


def crawl(site: Site, crawler: str, cap: int, connections: int) -> list[Request]:
    """Crawl until the end, and return the server's record. It is longer than *cap* if the crawl had to be stopped.

    The crawlers' own limits count different things, so none is set.
    """
    with rig.serving(site.route) as server, rig.crawls() as crawls:
        started = time.monotonic()
        run = start(crawls, server.url(site.seed), site, crawler, connections)
        while run.status is None and len(server.requests) <= cap:
            latest = server.requests[-1].arrived if server.requests else started
            if time.monotonic() - latest > STALL_TIMEOUT:
                raise SystemExit(f"A crawl is stuck: {run}")
            time.sleep(0.05)
        if run.status:
            raise SystemExit(f"A crawl failed: {run}")
        if server.errors:
            raise SystemExit(f"The server failed: {server.errors[0]!r}")
        return list(server.requests)


def first_fetches(requests: list[Request], content: dict[str, int]) -> list[int]:
    """Return how many requests it took to get the first article, the second, and so on."""
    firsts: dict[int, int] = {}
    for count, request in enumerate(requests, 1):
        if request.status == 200 and request.path in content:
            firsts.setdefault(content[request.path], count)
    return list(firsts.values())


def found(requests: list[Request], site: Site) -> int:
    """Return how many articles the first requests got."""
    return len(first_fetches(requests[:BUDGET], site.content))


def needed(requests: list[Request], site: Site, cap: int) -> list[str]:
    """Return how many requests it took to get most of the articles, and to end."""
    firsts = first_fetches(requests[:cap], site.content)
    most, never = math.ceil(SHARE * site.size), f">{cap:,}"
    return [
        f"{firsts[most - 1]:,}" if len(firsts) >= most else never,
        f"{len(requests):,}" if len(requests) <= cap else never,
    ]


def check_packages(names: list[str]) -> None:
    """Exit with one line that names the Debian packages that these applications lack, if there are any."""
    files: dict[str, str] = {}
    for name in names:
        if name in PACKAGED:
            files |= PACKAGED[name].PACKAGES | articles.PACKAGES
    if missing := [package for package, file in files.items() if not any(Path("/").glob(file.lstrip("/")))]:
        raise SystemExit(f"This needs: apt-get install --no-install-recommends {' '.join(missing)}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.applications")
    add = parser.add_argument
    add("--applications", nargs="+", choices=APPLICATIONS, default=QUOTED, help=f"default: {' '.join(QUOTED)}")
    add("--articles", type=positive, default=250, help="in each wiki and in cgit (default: %(default)s)")
    add("--products", type=positive, default=500, help="in the shop (default: %(default)s)")
    add(
        "--cap",
        type=positive,
        default=600,
        help="stop our default order after this many requests (default: %(default)s)",
    )
    add("--connections", type=positive, default=1, help="of each crawler (default: %(default)s)")
    return parser.parse_args()


def main() -> None:
    options, rows = parse_options(), []
    check_packages(options.applications)
    for name in options.applications:
        figures.progress(f"building and crawling {name}")
        with build(name, options) as site:
            ours = crawl(site, "auto", max(options.cap, BUDGET), options.connections)
            others = [crawl(site, crawler, BUDGET, options.connections) for crawler in ("bfs", "stock")]
        counts = [found(requests, site) for requests in (ours, *others)]
        rows.append([f"{APPLICATIONS[name]}, {site.size}", *counts, *needed(ours, site, options.cap)])
    figures.show([f"Found in {BUDGET} requests", "`auto`", "`bfs`", "Stock", f"{SHARE:.0%} after", "Ends after"], rows)


if __name__ == "__main__":
    main()
