"""A long live crawl of many hosts: does it keep its rate and its open files, and what does its memory follow?

``python -m benchmarks.endurance [PAGES [HOSTS]]``. It reads ``/proc``, and so needs Linux.
"""

import argparse
import asyncio
import os
import sqlite3
import string
from contextlib import closing
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks import rig
from crawlproject.storage.folder import STATE
from tests.support.crawls import Run
from tests.support.server import page

PAGES = 200_000
HOSTS = 1_000
LINKS = 20
PAGES_OF_A_HOST = 5_000  # far more than are fetched, so that the frontier never stops growing
_rng = Random(0)
WORDS = ["".join(_rng.choices(string.ascii_lowercase, k=_rng.randint(3, 9))) for _ in range(PAGES_OF_A_HOST)]


class Sample(NamedTuple):
    pages: int
    cpu_seconds: float
    files: int
    resident: int
    known: int


def sample(run: Run, pages: int) -> Sample:
    process = Path("/proc", str(run.process.pid))
    stat = (process / "stat").read_text().rpartition(")")[2].split()
    seconds = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
    with closing(sqlite3.connect(f"{(run.folder / STATE).as_uri()}?mode=ro", uri=True)) as state:
        (known,) = state.execute("SELECT coalesce(max(id) + 1, 0) FROM urls").fetchone()
    files = sum(1 for _ in (process / "fd").iterdir())
    return Sample(pages, seconds, files, int(stat[21]) * os.sysconf("SC_PAGE_SIZE"), known)


class Web:
    """Every host on one port, with pages that are made up as they are asked for."""

    def __init__(self, hosts: int) -> None:
        self.hosts = hosts
        self.port = 0
        self.served = 0

    def url(self, host: int, path: str = "/") -> str:
        return f"http://www.host{host}.test:{self.port}{path}"

    def page(self, key: bytes) -> bytes:
        rng = Random(key)

        def link() -> tuple[str, str]:  # nine in ten stay on their host, and a few pages get most of them
            number = int(PAGES_OF_A_HOST * rng.random() ** 4)
            path = f"/{WORDS[number % 12]}/{WORDS[number]}-{number}.html"
            return path if rng.random() < 0.9 else self.url(rng.randrange(self.hosts), path), WORDS[number]

        title, text = (" ".join(rng.choices(WORDS, k=count)) for count in (5, 400))
        return page(*(link() for _ in range(LINKS)), title=title, text=f"<p>{text}</p>").encode()

    def answer(self, head: bytes) -> bytes:
        path, host = head.split(b" ", 2)[1], head.lower().partition(b"\nhost:")[2].partition(b":")[0]
        if path == b"/robots.txt":
            status, kind, body = b"200 OK", b"text/plain", b"User-agent: *\nDisallow: /private\n"
        elif path == b"/" or path.endswith(b".html"):
            status, kind, body = b"200 OK", b"text/html; charset=utf-8", self.page(host + path)
            self.served += 1
        else:
            status, kind, body = b"404 Not Found", b"text/plain", b""
        return b"HTTP/1.1 %b\r\nContent-Type: %b\r\nContent-Length: %d\r\n\r\n%b" % (status, kind, len(body), body)


class Connection(asyncio.Protocol):
    """It is never closed from this side, so only the crawler bounds its idle connections."""

    def __init__(self, web: Web) -> None:
        self._web, self._buffer = web, b""

    def connection_made(self, transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        *heads, self._buffer = (self._buffer + data).split(b"\r\n\r\n")
        for head in heads:
            self._transport.write(self._web.answer(head))


async def watch(pages: int, hosts: int) -> list[Sample]:
    web, samples = Web(hosts), []
    server = await asyncio.get_running_loop().create_server(lambda: Connection(web), "127.0.0.1", 0, backlog=1024)
    web.port = server.sockets[0].getsockname()[1]
    with closing(server), rig.crawls() as crawl:
        (seeds := crawl.cwd / "seeds.txt").write_text("\n".join(map(web.url, range(hosts))))
        # The budget lies beyond the last sample, so that the crawl is still in full flow then.
        run = crawl.start(seeds, CRAWL_MAX_PAGES=2 * pages)
        for tenth in range(11):
            while web.served < max(1, pages * tenth // 10):
                if run.status is not None:
                    raise SystemExit(f"The crawl ended after {web.served:,} pages: {run}")
                await asyncio.sleep(0.02)
            samples.append(now := sample(run, web.served))
            if tenth:
                figures = f"{rate(*samples[-2:]):14.0f}  {now.files:10}  {now.resident / 1e6:11.1f}  {now.known:10,}"
                print(f"  {now.pages:9,}  {figures}", flush=True)
    return samples


def rate(start: Sample, end: Sample) -> float:
    return (end.pages - start.pages) / max(end.cpu_seconds - start.cpu_seconds, 0.01)


def main(pages: int = PAGES, hosts: int = HOSTS) -> None:
    print(f"`web` with its defaults but no delay: {pages:,} pages of {LINKS} links, on {hosts:,} hosts")
    print(f"  {'pages':>9}  {'per CPU-second':>14}  {'open files':>10}  {'resident MB':>11}  {'known URLs':>10}")
    samples = asyncio.run(watch(pages, hosts))
    # The first tenth also fetches robots.txt files, and bounded caches fill up in the first half.
    kept, middle, last = rate(samples[7], samples[10]) / rate(samples[1], samples[4]), samples[5], samples[10]
    growth = (last.resident - middle.resident) / max(last.known - middle.known, 1)
    print(f"The last three tenths ran at {kept:.2f}x the rate of the second to fourth.")
    print(f"In the second half, memory grew by {growth:.0f} B for each new URL.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.endurance")
    parser.add_argument("pages", nargs="?", type=int, default=PAGES)
    parser.add_argument("hosts", nargs="?", type=int, default=HOSTS)
    main(**vars(parser.parse_args()))
