"""Pages per CPU-second of whole crawls from nginx, beside our peers, with start-up taken off.

``python -m benchmarks.speed [NAME ...]`` runs only the crawlers and sites that are named, including those that
docs/figures.md leaves out.
"""

import argparse
import compileall
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import figures, rig, turns
from benchmarks.stock import Stock
from benchmarks.stock_with_extractor import WithOurExtractor
from tests.support.crawls import ROOT
from tests.support.nginx import Nginx

CONNECTIONS = 8
IN_TURNS = {"stock": {"spider": Stock}, "web": {"CRAWL_SCOPE": "host"}}
"""These two take turns on one core, again and again. The others run once, and so their figures are rougher."""
LEAST_SECONDS = 20  # of CPU time, for the stock spider's crawls together
PEERS = Path(__file__).parent / "peers"
CRAWLEE = ROOT / ".venv" / "crawlee"
SCRAPY_REDIS = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
}

Crawler = Callable[[list[str]], float]
"""Takes a site's URLs, of which the first is the seed, and returns the CPU time of a crawl."""


def scrapy(urls: list[str], **settings) -> float:
    with rig.crawls() as crawl:
        return rig.cpu_seconds(crawl.start(urls[0], CONCURRENT_REQUESTS_PER_DOMAIN=CONNECTIONS, **settings))


def scrapy_on_redis(urls: list[str], **settings) -> float:
    with rig.redis() as redis:
        before = rig.redis_cpu(redis)
        return scrapy(urls, REDIS_URL=redis.url, **settings) + rig.redis_cpu(redis) - before


def crawlee(urls: list[str]) -> float:
    return rig.cpu_seconds_of(CRAWLEE / "bin" / "python", PEERS / "with_crawlee.py", urls[0], str(CONNECTIONS))


def wget(urls: list[str]) -> float:
    on_site = ("--no-config", "--no-proxy", "--no-hsts", "--max-redirect=0")  # and -r never leaves the host
    whole_site = ("-r", "--level=inf", "--follow-tags=a,area", "--compression=gzip")
    command = (rig.need("wget", "wget"), *on_site, "-q", *whole_site, urls[0])
    return rig.cpu_seconds_of(*command, succeeds=(0, 8))  # 8 is for a broken link


def aiohttp(urls: list[str]) -> float:
    return rig.cpu_seconds_of(sys.executable, PEERS / "with_aiohttp.py", str(CONNECTIONS), *urls)


CRAWLERS: dict[str, tuple[str, Crawler]] = {
    "stock": ("Stock CrawlSpider", partial(scrapy, **IN_TURNS["stock"])),
    "web": ("**Ours**", partial(scrapy, **IN_TURNS["web"])),
    "worker": ("Our worker", partial(scrapy_on_redis, CRAWL_SCOPE="host", CRAWL_BACKEND="redis")),
    "addon": ("Stock with our add-on", partial(scrapy, spider=Stock, addon=True, CRAWL_DIR=None)),
    "addon-dir": ("Stock with our add-on and `CRAWL_DIR`", partial(scrapy, spider=Stock, addon=True)),
    "extractor": (
        "Stock with our add-on and link extractor",
        partial(scrapy, spider=WithOurExtractor, addon=True, CRAWL_DIR=None),
    ),
    "scrapy-redis": ("Stock with scrapy-redis", partial(scrapy_on_redis, spider=Stock, **SCRAPY_REDIS)),
    "crawlee": ("Crawlee", crawlee),
    "wget": ("`wget -r`", wget),
    "aiohttp": ("aiohttp on known URLs", aiohttp),
}
#: The crawlers that run by default on each site. The slowest get only the site that is quickest to crawl.
QUOTED = {
    "light": ["stock", "web", "worker", "addon", "scrapy-redis", "crawlee", "wget"],
    "link-heavy": ["stock", "web", "worker", "addon", "crawlee", "wget"],
    "real": ["stock", "web", "worker", "addon", "crawlee", "wget"],
}


def install_crawlee() -> None:
    """Into an environment of its own, since it is no dependency of ours."""
    pins, installed = PEERS / "crawlee-constraints.txt", CRAWLEE / "installed"
    if installed.exists() and installed.read_text() == pins.read_text():
        return
    figures.progress(f"installing Crawlee into {CRAWLEE}")
    subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", CRAWLEE], check=True)
    pip = [sys.executable, "-m", "pip", "--python", CRAWLEE / "bin" / "python", "--disable-pip-version-check"]
    done = subprocess.run([*pip, "install", "--quiet", "--no-deps", "-r", pins], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"Crawlee could not be installed:\n{done.stderr[-1000:]}")
    shutil.copy(pins, installed)


def urls_of(site: Nginx) -> list[str]:
    found = (file for file in site.folder.rglob("*") if file.is_file() and file.suffix in ("", ".html"))
    files = sorted(str(file.relative_to(site.folder)) for file in found)
    return [site.url(f"/{path}") for path in dict.fromkeys(["index.html", *files])]


def pages_served(name: str, site: Nginx, before: int) -> int:
    """Return how many pages a crawl has had, given how long the server's log was before it."""
    pages, expected = len({path for _, path, status in site.log[before:] if status == 200}), len(urls_of(site))
    if pages < 0.95 * expected:  # no link leads to a few
        raise SystemExit(f"{name} fetched only {pages} of {expected} pages.")
    return pages


def measure(name: str, site: Nginx) -> float:
    """Return the rate of one crawl."""
    _, crawler = CRAWLERS[name]
    start_up, before = crawler([site.url("/no-such-page")]), len(site.log)
    seconds = crawler(urls_of(site)) - start_up
    return pages_served(name, site, before) / seconds


def measure_in_turns(sites: dict[str, Nginx]) -> dict[str, float]:
    """Return the rates of the crawlers of ``IN_TURNS``, each on a server of its own. Ours goes on until stock ends."""
    pages, seconds = Counter(), Counter()

    def one_crawl(name: str, path: str):
        with rig.crawls() as crawl:
            seed = sites[name].url(path)
            return (yield crawl.start(seed, CONCURRENT_REQUESTS_PER_DOMAIN=CONNECTIONS, **IN_TURNS[name]))

    def series(name: str) -> turns.Series:
        while seconds["stock"] < LEAST_SECONDS:
            start_up = yield from one_crawl(name, "/no-such-page")
            before = len(sites[name].log)
            took = (yield from one_crawl(name, "/index.html")) - start_up
            served = pages_served(name, sites[name], before)
            figures.progress(f"{name}: {served:,} pages at {served / took:.1f}")
            pages[name] += served
            seconds[name] += took

    turns.take_turns([series(name) for name in sites])
    return {name: pages[name] / seconds[name] for name in sites}


def compare(kind: str, names: list[str]) -> dict[str, str]:
    """Return each crawler's cell for one site."""
    rates = {}
    with rig.SITES[kind]() as site:
        if IN_TURNS.keys() <= set(names):
            with rig.SITES[kind]() as other:
                rates = measure_in_turns({"stock": site, "web": other})
        for name in names:
            if name not in rates:
                rates[name] = measure(name, site)
                figures.progress(f"{kind}, {name}: {rates[name]:.1f}")
    cells = {name: f"{rate:,.0f}" for name, rate in rates.items()}
    if "stock" in rates:
        for name in rates.keys() - {"stock"}:
            cells[name] += f" ({rates[name] / rates['stock']:.1f}×)"
    return cells


def main(chosen=()) -> None:
    named = [name for name in CRAWLERS if name in chosen]
    kinds = [kind for kind in rig.SITES if kind in chosen] or rig.SITES
    plan = {kind: named or QUOTED[kind] for kind in kinds}
    names = [name for name in CRAWLERS if any(name in planned for planned in plan.values())]
    if "real" in plan:
        rig.data()
    if "wget" in names:
        rig.need("wget", "wget")
    if {"scrapy-redis", "worker"} & set(names):
        rig.need("redis-server", "redis-server")
    if "crawlee" in names:
        install_crawlee()
    for package in ("crawlproject", "strategies"):  # else the first start-up would be too long, and its rate too high
        compileall.compile_dir(ROOT / package, quiet=1)
    columns = [compare(kind, planned) for kind, planned in plan.items()]
    rows = [[CRAWLERS[name][0], *(cells.get(name, "") for cells in columns)] for name in names]
    figures.show(["Pages per CPU-second", *map(str.capitalize, plan)], rows)


if __name__ == "__main__":
    known = [*CRAWLERS, *rig.SITES]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}; by default those of the page")
    given = parser.parse_args().names
    if unknown := set(given) - set(known):
        parser.error(f"no crawler or site is called {', '.join(unknown)}")
    main(given)
