"""Pages per CPU-second of whole crawls from nginx, beside our peers, with start-up taken off.

``python -m benchmarks.speed [NAME ...]`` runs only the crawlers and sites that are named, including those that
docs/figures.md leaves out.
"""

import argparse
import compileall
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import figures, rig
from benchmarks.stock import Stock
from benchmarks.stock_with_extractor import WithOurExtractor
from tests.support.crawls import ROOT
from tests.support.nginx import Nginx

CONNECTIONS = 8
ROUNDS = 3
REPEATED = ("stock", "web")  # the others run once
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
    "stock": ("Stock CrawlSpider", partial(scrapy, spider=Stock)),
    "web": ("**Ours**", partial(scrapy, CRAWL_SCOPE="host")),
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


def measure(name: str, site: Nginx) -> tuple[int, float]:
    """The pages of one crawl, and its rate."""
    found = (file for file in site.folder.rglob("*") if file.is_file() and file.suffix in ("", ".html"))
    files = sorted(str(file.relative_to(site.folder)) for file in found)
    urls = [site.url(f"/{path}") for path in dict.fromkeys(["index.html", *files])]
    _, crawler = CRAWLERS[name]
    start_up, before = crawler([site.url("/no-such-page")]), len(site.log)
    seconds = crawler(urls) - start_up
    pages = len({path for _, path, status in site.log[before:] if status == 200})
    if pages < 0.95 * len(urls):  # no link leads to a few
        raise SystemExit(f"{name} fetched only {pages} of {len(urls)} pages.")
    return pages, pages / seconds


def compare(kind: str, names: list[str]) -> dict[str, str]:
    """Return each crawler's cell for one site."""
    runs: dict[str, list[float]] = {name: [] for name in names}
    again = [name for name in names if name in REPEATED] * (ROUNDS - 1)
    with rig.SITES[kind]() as site:
        for name in names + again:  # in turns, so that a change in the machine's speed falls on all
            pages, rate = measure(name, site)
            figures.progress(f"{kind}, {name}: {pages:,} pages at {rate:.1f}")
            runs[name].append(rate)
    rates = {name: statistics.median(runs[name]) for name in names}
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
