"""Pages per CPU-second of whole crawls, beside a stock CrawlSpider, with start-up taken off."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import static
from tests.support.server import Server

ROOT = Path(__file__).parents[1]
SITES = {"light": "/usr/share/doc/postgresql-doc-15/html", "link-heavy": "/usr/share/doc/python3.11/html"}
ROUNDS = 3

STOCK = ["runspider", str(ROOT / "benchmarks" / "stock.py")]
FULL_SPEED = ["-s", "DOWNLOAD_DELAY=0", "-s", "CRAWL_DELAY_FACTOR=0", "-s", "CONCURRENT_REQUESTS_PER_DOMAIN=8"]
CRAWLERS = {
    "stock CrawlSpider, storing nothing": STOCK,
    "the same with the add-on": [*STOCK, "-s", 'ADDONS={"crawlproject.Addon": 100}'],
    "web, storing everything": ["crawl", "web", "-s", "CRAWL_DIR=crawl", "-s", "CRAWL_SCOPE=host", *FULL_SPEED],
}


def cpu_seconds(command: list[str], seed: str) -> float:
    # The tests' stub resolver keeps the crawl on this machine, whatever the pages link to.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests/support/offline"), str(ROOT)])}
    env |= {"no_proxy": "*", "TEST_HOSTS": "{}", "TEST_REFUSED": os.devnull}
    if command[0] == "crawl":
        env["SCRAPY_SETTINGS_MODULE"] = "crawlproject.settings"
    with tempfile.TemporaryDirectory() as folder:
        arguments = [sys.executable, "-m", "scrapy", *command, "-a", f"seeds={seed}", "-o", "items.jsonl", "--nolog"]
        _, status, usage = os.wait4(subprocess.Popen(arguments, cwd=folder, env=env).pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed.")
    return usage.ru_utime + usage.ru_stime


def rate(command: list[str], server: Server) -> float:
    start_up = cpu_seconds(command, server.url("/no-such-page"))
    server.requests.clear()
    total = cpu_seconds(command, server.url("/index.html"))
    return len(server.pages) / (total - start_up)


def main() -> None:
    for kind, folder in SITES.items():
        if not Path(folder).is_dir():
            raise SystemExit("This needs: apt-get install postgresql-doc-15 python3.11-doc")
        server = Server(static(folder))
        server.start()
        rounds = [[rate(command, server) for command in CRAWLERS.values()] for _ in range(ROUNDS)]
        server.close()
        rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
        print(f"{kind} pages, per CPU-second (median of {ROUNDS})")
        for name, value in zip(CRAWLERS, rates, strict=True):
            print(f"  {name:36} {value:6.0f}  {value / rates[0]:5.2f}x", flush=True)
