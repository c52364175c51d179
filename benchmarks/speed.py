"""Pages per CPU-second of whole crawls from nginx, beside our peers, with start-up taken off.

``python -m benchmarks.speed [NAME ...]`` runs only the crawlers and sites that are named.
"""

import argparse
import compileall
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import rig
from benchmarks.stock import Stock
from benchmarks.stock_with_extractor import WithOurExtractor
from tests.support.crawls import ROOT
from tests.support.nginx import Nginx

CONNECTIONS = 8
ROUNDS = 3
ENOUGH_SECONDS = 15  # a crawler that has taken this long on a site gets no further round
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
    "stock": ("a stock CrawlSpider", partial(scrapy, spider=Stock)),
    "addon": ("the same with the add-on", partial(scrapy, spider=Stock, addon=True, CRAWL_DIR=None)),
    "addon-dir": ("with the add-on and CRAWL_DIR", partial(scrapy, spider=Stock, addon=True)),
    "extractor": (
        "with the add-on and our extractor",
        partial(scrapy, spider=WithOurExtractor, addon=True, CRAWL_DIR=None),
    ),
    "scrapy-redis": ("with scrapy-redis, and its Redis", partial(scrapy_on_redis, spider=Stock, **SCRAPY_REDIS)),
    "crawlee": ("Crawlee's ParselCrawler", crawlee),
    "wget": ("wget -r", wget),
    "aiohttp": ("bare aiohttp on known URLs", aiohttp),
    "web": ("ours, storing everything", partial(scrapy, CRAWL_SCOPE="host")),
    "worker": ("one worker, and its Redis", partial(scrapy_on_redis, CRAWL_SCOPE="host", CRAWL_BACKEND="redis")),
}
RATIOS = [("web", "crawlee"), ("worker", "web"), ("worker", "scrapy-redis")]


def install_crawlee() -> bool:
    """Into an environment of its own, since it is no dependency of ours."""
    pins, installed = PEERS / "crawlee-constraints.txt", CRAWLEE / "installed"
    if installed.exists() and installed.read_text() == pins.read_text():
        return True
    print(f"Installing Crawlee into {CRAWLEE}", flush=True)
    subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", CRAWLEE], check=True)
    pip = [sys.executable, "-m", "pip", "--python", CRAWLEE / "bin" / "python", "--disable-pip-version-check"]
    done = subprocess.run([*pip, "install", "--quiet", "--no-deps", "-r", pins], capture_output=True, text=True)
    if done.returncode:
        print(f"Crawlee is left out, since it could not be installed:\n{done.stderr[-1000:]}")
        return False
    shutil.copy(pins, installed)
    return True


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


def compare(kind: str, names: list[str]) -> None:
    runs: dict[str, list[tuple[int, float]]] = {name: [] for name in names}
    spent = dict.fromkeys(names, 0.0)
    print(f"{kind + ' pages':51} {'pages':>5}  {'runs':>4}  {'per CPU-second':>14}  {'of stock':>8}", flush=True)
    with rig.SITES[kind]() as site:
        for name in names * ROUNDS:  # in turns, so that a change in the machine's speed falls on all
            if spent[name] < ENOUGH_SECONDS:
                if sys.stdout.isatty():
                    print(f"  running {name:20}", end="\r", flush=True)
                started = time.monotonic()
                runs[name].append(measure(name, site))
                spent[name] += time.monotonic() - started
    rates = {name: statistics.median(rate for _, rate in runs[name]) for name in names}
    for name, rate in rates.items():
        ratio = f"{rate / rates['stock']:7.2f}x" if "stock" in rates else ""
        print(f"  {name:13} {CRAWLERS[name][0]:35} {runs[name][0][0]:5}  {len(runs[name]):4}  {rate:14.1f}  {ratio}")
    for ours, other in RATIOS:
        if ours in rates and other in rates:
            print(f"  {ours} is {rates[ours] / rates[other]:.2f}x {other}")
    print(flush=True)


def main(chosen=()) -> None:
    names = [name for name in CRAWLERS if name in chosen] or list(CRAWLERS)
    if "wget" in names:
        rig.need("wget", "wget")
    if {"scrapy-redis", "worker"} & set(names):
        rig.need("redis-server", "redis-server")
    if "crawlee" in names and not install_crawlee():
        names.remove("crawlee")
    for package in ("crawlproject", "strategies"):  # else the first start-up would be too long, and its rate too high
        compileall.compile_dir(ROOT / package, quiet=1)
    print(f"Whole sites. The median of up to {ROUNDS} runs; none starts once a crawler has had {ENOUGH_SECONDS} s.\n")
    for kind in [kind for kind in rig.SITES if kind in chosen] or rig.SITES:
        compare(kind, names)


if __name__ == "__main__":
    known = [*CRAWLERS, *rig.SITES]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}; by default all")
    given = parser.parse_args().names
    if unknown := set(given) - set(known):
        parser.error(f"no crawler or site is called {', '.join(unknown)}")
    main(given)
