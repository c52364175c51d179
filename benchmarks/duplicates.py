"""What signatures, rules and trap budgets cost, what they save, and what they lose.

``python -m benchmarks.duplicates PART ...`` runs some of: cost, scale, savings, loss, manuals.
"""

import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from random import Random

from benchmarks import corpus
from crawlproject.formats.document import Document
from crawlproject.model import Links, Reason, Via, Visit
from crawlproject.runtime.commits import COMMIT_PAGES
from strategies.duplicates.signatures import Content
from tests.duplicates import sites
from tests.duplicates.support import ORDERS, Crawl

MANUALS = [
    "apache2-doc",
    "sqlite3-doc",
    "git-doc",
    "libgtk-3-doc",
    "junit4-doc",
    "fltk1.3-doc",
    "python-celery-doc",
    "octave-doc",
]
START = f"http://site.test{corpus.PREFIX}index.html"


def manual(name: str):
    if not (corpus.FOLDER / name / "built").exists():
        corpus._build(corpus.FOLDER / name)

    def site(url):
        file = corpus.file_at(corpus.FOLDER / name / "site", url)
        return file and (file.read_bytes() if corpus.content_type(file) == "text/html" else (file.read_bytes(),))

    return site


class Timed:
    """Sums the CPU time of some functions, until it is reset."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def __call__(self, function):
        def timed(*args):
            start = time.process_time()
            result = function(*args)
            self.seconds += time.process_time() - start
            return result

        return timed

    def watch(self, dedup) -> None:
        dedup.check, dedup.read, dedup.learn = self(dedup.check), self(dedup.read), self(dedup.learn)


def cost() -> None:
    print("CPU for a real page of 10 to 20 KB: reading its content | signature, novelty, rules and budgets")
    pages = reading = judging = 0.0
    for name in MANUALS:
        site, timed, own, sizes = manual(name), Timed(), [], []
        crawl = Crawl(site, "bfs", seeds=[START], scope="prefix")
        timed.watch(crawl.dedup)
        while len(crawl.fetched) < 600:
            before, timed.seconds = len(crawl.fetched), 0.0
            if len(crawl.run(before + 1).fetched) == before:
                break
            body = site(crawl.fetched[-1])
            if isinstance(body, bytes) and 10_000 <= len(body) <= 20_000:
                document = Document(crawl.fetched[-1], body, "text/html; charset=utf-8")
                document.directives("")  # as in a crawl, which has just read its links
                start = time.process_time()
                document.content()
                own.append((time.process_time() - start, timed.seconds))
                sizes.append(len(body))
        if own:
            first, second = (sum(column) for column in zip(*own, strict=True))
            pages, reading, judging = pages + len(own), reading + first, judging + second
            mean = f"{first / len(own) * 1e3:.2f} | {second / len(own) * 1e3:.2f} ms"
            print(f"  {name:20} {len(own):4} pages of {sum(sizes) / len(own) / 1e3:.1f} KB: {mean}")
    print(
        f"  all: {reading / pages * 1e3:.2f} + {judging / pages * 1e3:.2f} = {(reading + judging) / pages * 1e3:.2f} ms"
    )


def scale(sizes=(100_000, 1_000_000), sample=3000) -> None:
    """Between the samples, pages go straight into the tables: a million real visits would take many minutes."""
    from crawlproject.dedup.pages import Fetched
    from strategies.duplicates.addresses import parse
    from strategies.duplicates.signatures import sign

    print("CPU for a page with 20 blocks and a copy that a rule hides, as the crawl grows")
    rng, timed, done = Random(0), Timed(), 0

    def page(number: int) -> Content:
        blocks = [b"%d %d" % (number, n) for n in range(20)]
        return Content(blocks=blocks, prose=blocks)

    with tempfile.TemporaryDirectory() as folder:
        crawl = Crawl(None, "bfs", path=Path(folder, "state.sqlite"))
        frontier, dedup = crawl.frontier, crawl.dedup
        timed.watch(dedup)
        for size in sizes:
            for number in range(done, size):
                url, signature = f"{sites.HOME}/item?id={number}", sign(Content(prose=[b"%d" % number]))
                dedup._pages.add(Fetched(10**7 + number, parse(url), signature), "site.test", None, is_original=True)
            frontier.commit()
            done, timed.seconds, waiting = size, 0.0, rng.sample(range(10**8, 10**9), sample)
            while lease := frontier.lease():
                number = int(parse(lease.url).parameters.get("id", 0))
                links = [f"{sites.HOME}/item?id={number}&view=1"] if number and "view" not in lease.url else []
                visit = Visit(links=[Links(Via.LINK, links)] if links else [])
                dedup.read(lease, page(number), links)
                frontier.finish(lease, visit)
                if waiting:
                    frontier.intake.add_seed(f"{sites.HOME}/item?id={waiting.pop()}")
                if len(waiting) % COMMIT_PAGES == 0:
                    frontier.commit()
            frontier.intake.add_seed(f"{sites.HOME}/?after={size}")
            print(f"  {size:>9,} pages: {timed.seconds / sample * 1e3:.3f} ms; {crawl.count(Reason.URL_RULE):,} hidden")
        crawl.store.close()


def savings() -> None:
    print(f"Fetches, least and most over three layouts and {len(ORDERS)} crawl orders")
    makers = {
        "gallery of 40 albums (1,920 addresses)": sites.Gallery,
        "chain of 150 albums (7,200 addresses)": lambda seed: sites.Gallery(seed, 150, chain=True),
        **sites.TRAPS,
    }
    for name, make in makers.items():
        counts = []
        for seed, order in product(range(3), ORDERS):
            site = make(seed)
            fetched = Crawl(site, *order).run(1000).fetched
            assert name in sites.TRAPS or len(set(map(site.content, fetched)) - {None}) == site.count
            counts.append(len(fetched))
        print(f"  {name:40} {min(counts)} to {max(counts)}", flush=True)
    shares = []
    for shop in map(sites.Shop, range(3)):
        for order in ORDERS:
            found = [shop.content(url) for url in Crawl(shop, *order).run().fetched]
            assert len(set(found) - {None}) == shop.count
            shares.append(found.count(None) / shop.listings())
    print(f"  {'shop, share of its listing addresses':40} {min(shares):.1%} to {max(shares):.1%}")


def loss(count=30) -> None:
    print(f"Variants lost on {count} generated sites, where a parameter matters on a share of the items")
    for share in (0.2, 0.05, 0.01):
        lost, total, hurt = 0, 0, 0
        for seed in range(1000, 1000 + count):
            site = sites.Parameters(seed, share)
            missing = site.variants() - set(map(site.content, Crawl(site, *ORDERS[seed % len(ORDERS)]).run().fetched))
            lost, total, hurt = lost + len(missing), total + len(site.variants()), hurt + bool(missing)
        print(f"  {share:4.0%}: {lost} of {total} ({lost / total:.1%}), on {hurt} sites", flush=True)


def manuals(names=MANUALS, orders=(("auto", 1), ("dfs", 8))) -> None:
    print("Debian's manuals: fetches with all this off, and on; and the distinct files that were lost")
    for name in names:
        site = manual(name)
        off = Crawl(site, "bfs", seeds=[START], scope="prefix", enabled=False).run(10**6).fetched
        for order in orders:
            crawl = Crawl(site, *order, seeds=[START], scope="prefix").run(10**6)
            lost = set(map(site, set(off) - set(crawl.fetched))) - {None}
            lost = lost and lost - set(map(site, crawl.fetched))
            copies = sum(crawl.original(url) is not None for url in crawl.fetched)
            print(
                f"  {name:20} {order[0]:5} {len(off):6,} {len(crawl.fetched):6,}; {copies} copies; {len(lost)} lost",
                flush=True,
            )


PARTS = {part.__name__: part for part in (cost, scale, savings, loss, manuals)}


def main() -> None:
    for part in PARTS.values():
        part()


if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
