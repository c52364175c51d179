"""What the duplicate rules and trap budgets save and lose, with the real frontier and readers but no network."""

import argparse
from collections.abc import Iterator
from itertools import product

from benchmarks import corpus, figures
from tests.duplicates import sites
from tests.duplicates.support import Crawl

LAYOUTS = range(3)
CONNECTIONS = (1, 8)
LIMIT = 1000  # fetches, after which a crawl counts as caught in a trap
PARAMETER_SEEDS = range(1000, 1012)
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


def span(counts: list[int]) -> str:
    return f"{min(counts):,}–{max(counts):,}"


def crawls(make) -> Iterator[tuple]:
    """Yield each layout of a site with the URLs that a crawl fetched."""
    for layout, connections in product(LAYOUTS, CONNECTIONS):
        site = make(layout)
        yield site, Crawl(site, "auto", connections).run(LIMIT).fetched


def gallery() -> list[str]:
    runs = list(crawls(sites.Gallery))
    total = sum(site.count for site, _ in runs)
    found = sum(len(set(map(site.content, fetched)) - {None}) for site, fetched in runs)
    return ["40 albums at 1,920 addresses", span([len(fetched) for _, fetched in runs]), f"{total - found} of {total}"]


def traps() -> list[str]:
    counts = []
    for name, make in sites.TRAPS.items():
        counts += [len(fetched) for _, fetched in crawls(make)]
        if max(counts) >= LIMIT:
            raise SystemExit(f"A crawl did not get out of this trap: {name}.")
    return [f"{len(sites.TRAPS)} endless traps", span(counts), ""]


def parameters(share: float) -> list[str]:
    """A parameter changes only a share of a site's items, so it may pass for one that changes nothing."""
    counts, lost, total = [], 0, 0
    for seed in PARAMETER_SEEDS:
        site = sites.Parameters(seed, share)
        fetched = Crawl(site, "auto", CONNECTIONS[seed % 2]).run().fetched
        counts.append(len(fetched))
        lost += len(site.variants() - set(map(site.content, fetched)))
        total += len(site.variants())
    return [f"A parameter matters on {share:.0%}", span(counts), f"{lost} of {total}"]


def manual(name: str) -> list[str]:
    """Return the fetches with the rules off and on, and how many distinct files they lost."""
    root = corpus.built(name) / "site"

    def site(url):
        file = corpus.file_at(root, url)
        return file and (file.read_bytes() if corpus.content_type(file) == "text/html" else (file.read_bytes(),))

    scope = {"seeds": [f"http://site.test{corpus.PREFIX}index.html"], "scope": "prefix"}
    off, on = (Crawl(site, enabled=enabled, **scope).run(10**6).fetched for enabled in (False, True))
    lost = set(map(site, set(off) - set(on))) - {None} - set(map(site, on))
    return [name, f"{len(off):,}", f"{len(on):,}", f"{len(lost):,}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.duplicates", description=__doc__)
    parser.add_argument("--manuals", action="store_true", help="crawl Debian's manuals in place of generated sites")
    if parser.parse_args().manuals:
        figures.show(["Manual", "Fetches without the rules", "With them", "Files lost"], map(manual, MANUALS))
    else:
        figures.show(["Site", "Fetches", "Lost"], [gallery(), traps(), *map(parameters, (0.2, 0.05, 0.01))])


if __name__ == "__main__":
    main()
