"""The time that the first question about several workers' folders takes, and the second."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from crawlproject.formats import urls
from crawlproject.frontier.store import Batch, Run, StoredLinks
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Change, Flag, PageState, State, Via, Visit
from crawlproject.results import open_crawl
from crawlproject.storage.archive_index import Record
from crawlproject.storage.folder import Folder
from crawlproject.storage.sqlite import SqliteStore

WORKERS, PAGES, URLS, LINKS, FOREIGN_LINKS = 4, 100_000, 300_000, 30, 3


def fill(store: SqliteStore, worker: int) -> None:
    """A worker owns the URLs whose numbers leave its own as the remainder."""
    rng, pages = np.random.default_rng(worker), np.arange(worker, PAGES, WORKERS)
    links = rng.integers(0, URLS // WORKERS, (len(pages), LINKS)) * WORKERS + worker
    links[:, :FOREIGN_LINKS] = rng.integers(0, URLS, (len(pages), FOREIGN_LINKS))
    known = np.union1d(pages, links)
    texts = [f"http://h{n % 400}.test/some/path/to/page-{n}.html" for n in known.tolist()]
    sources, targets = known.searchsorted(pages), known.searchsorted(links).astype(np.int32)
    store.add_urls(0, texts)
    table = UrlTable(len(known))
    table.key[: table.size] = list(map(urls.key, texts))
    table.flags[:], table.state[:], table.parent[:] = Flag.INCLUDED, State.QUEUED, NO_PARENT
    table.state[sources], table.parent[targets.ravel()] = State.DONE, np.repeat(sources, LINKS)
    anchors = [f"anchor text {n}" for n in range(LINKS)]
    for n, url_id in enumerate(sources.tolist()):
        record = store.archive_index.add_record(table.key.item(url_id), Record("00001.warc.gz", n, 1))
        store.archive_index.put_payload(pages.item(n), record, ["x" * 40] * 4)
        visit = Visit(status=200, title="A title", change=Change.NEW, record=record)
        number = store.add_visit(url_id, 1, n, visit, [StoredLinks(Via.LINK, targets[n], anchors)])
        store.page_states.put(url_id, PageState(run=1, visit=number))
    table.touch_all()
    meta, sites = {"urls": table.size, "notes": {"crawl": "one"}}, {0: {"origin": "", "slot": None, "good_page": None}}
    store.commit(Batch(meta, table.dirty_rows(complete=True), sites, {}, Run(1, "continue", 0, None, "")))


def make(parent: Path) -> None:
    for worker in range(WORKERS):
        with closing(Folder(parent / f"worker-{worker + 1}")) as folder:
            fill(folder.store, worker)


def ask(parent: Path) -> None:
    for name in ("merge", "open again"):
        start = time.perf_counter()
        with open_crawl(parent):
            print(f"{name:>12} {time.perf_counter() - start:7.3f} s", flush=True)
    size = sum(file.stat().st_size for file in (parent / "cache").iterdir())
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB of memory, {size >> 20} MB on disk")


def main() -> None:
    with tempfile.TemporaryDirectory() as parent:
        for step in (make, ask):
            with ProcessPoolExecutor(1) as process:  # so that the peak of memory is the merge's own
                process.submit(step, Path(parent)).result()


if __name__ == "__main__":
    main()
