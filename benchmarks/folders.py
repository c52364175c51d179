"""Large crawl folders, written by the real frontier, store and archive, with no network."""

import sys
import time
from contextlib import closing
from pathlib import Path
from random import Random

import numpy as np

from crawlproject.formats import urls, warc
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.parts import FrontierSettings, LoadedState, Parts
from crawlproject.model import Change, Links, PageState, Presence, Reason, State, Via, Visit
from crawlproject.storage.archive import Archive
from crawlproject.storage.folder import ARCHIVE, Folder
from strategies import Context
from strategies.selection import STRATEGIES

HOSTS, WORDS, PAGE_WORDS = 40, 50_000, 400
HTML = "text/html; charset=utf-8"
COMMON = "the of and to in a is that for it as with was on by at from this are or be an which have not"


class Web:
    """Page `n` is always the same. Words and links follow Zipf's law, more or less."""

    def __init__(self, size: int, links: int) -> None:
        self.size, self.links = size, links
        rng, syllables = Random(0), [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
        made = ("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(WORDS))
        self.words = np.array([*COMMON.split(), *dict.fromkeys(made)], object)
        self.titles = [" ".join(rng.choices(self.words[25:20_000], k=3)).capitalize() for _ in range(size)]

    def url(self, n: int) -> str:
        return f"http://h{n % HOSTS}.example.test/{self.words[100 + n % 23]}/page-{n}.html"

    def page(self, n: int) -> tuple[bytes, dict[str, str]]:
        """Its HTML, and its links with their text."""
        rng = np.random.default_rng(n)
        # Every page has a parent, so all can be reached.
        children = [child for child in range(4 * n + 1, 4 * n + 5) if child < self.size]
        popular = (self.size ** rng.random(max(0, self.links - len(children)))).astype(int).tolist()
        links = {self.url(k): self.titles[k] for k in [*children, *popular] if k != n}
        words = self.words[(len(self.words) ** rng.random(PAGE_WORDS)).astype(int) - 1].tolist()
        prose = "\n".join(f"<p>{' '.join(words[k : k + 50]).capitalize()}.</p>" for k in range(0, PAGE_WORDS, 50))
        menu = "".join(f'<li><a href="{url}">{text}</a></li>' for url, text in links.items())
        page = (
            f'<!DOCTYPE html>\n<html lang="en"><head><title>{self.titles[n]}</title></head>\n<body>'
            f"<nav><ul>{menu}</ul></nav>\n<main><h1>{self.titles[n]}</h1>\n{prose}</main>\n"
            "<footer>All rights reserved</footer></body></html>"
        )
        return page.encode(), links


def build(path: Path, pages: int, links: int = 30, known: int | None = None) -> None:
    """Crawl `pages` of a web that has `known` URLs, by default three times as many. About 3% are errors."""
    web = Web(known or 3 * pages, links)
    now = time.time() - pages * 0.05
    with closing(Folder(path)) as folder:
        archive = Archive(path / ARCHIVE, folder.store, lambda name: warc.warcinfo(name, "benchmarks", now))
        strategy = STRATEGIES["opic"](Context(random=Random(0)))
        frontier = Frontier(Parts(LoadedState(folder.store, FrontierSettings(max_pages=pages), lambda: now), strategy))
        for n in range(min(HOSTS, web.size)):
            frontier.intake.add_seed(web.url(n))
        for count in range(1, pages + 1):
            now += 0.05
            if (lease := frontier.lease()) is None:
                break
            frontier.finish(lease, _visit(web, archive, lease.url, now))
            if count % 2000 == 0:
                archive.flush()
                frontier.commit()
        frontier.run.ended, frontier.run.stop_reason = True, "max_pages"
        archive.flush()
        frontier.commit(closing=True)
        archive.close()


def _visit(web: Web, archive: Archive, url: str, now: float) -> Visit:
    n = int(url.rpartition("-")[2].removesuffix(".html"))
    fault = n % 101 if n > 10 * HOSTS else None
    if fault == 0:
        return Visit(State.FAILED, Reason.DOWNLOAD_ERROR, "timed out", page_state=PageState())
    status = {1: 404, 2: 500}.get(fault, 200)
    body, links = web.page(n) if status == 200 else (b"<title>Error</title>", {})
    exchange = warc.Exchange(url, now, status, [(b"Content-Type", HTML.encode())], body)
    visit = Visit(status=status, title="Error", content_type=HTML, size=len(body), page_state=PageState())
    if status == 200:
        visit.record, visit.page_state.payload = archive.write_body(urls.key(url), exchange, once=False)
        visit.title, visit.change, visit.page_state.standing = web.titles[n], Change.NEW, Presence.PRESENT
        visit.links = [Links(Via.LINK, list(links), list(links.values()))]
    else:
        visit.record = archive.write(urls.key(url), *warc.records(exchange))
    if status == 500:
        visit.end(State.FAILED, Reason.SERVER_ERROR, "500 Internal Server Error")
    return visit


if __name__ == "__main__":
    build(Path(sys.argv[1]), int(sys.argv[2]))
