"""``scrapy folder rebuild``."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scrapy.settings import BaseSettings
from scrapy.spiderloader import get_spider_loader

from crawlproject import hints
from crawlproject.maintenance.rebuild import Rebuilt, rebuild
from crawlproject.model import CrawlError
from crawlproject.options.profile import WEB
from crawlproject.results import folders
from crawlproject.runtime.rebuilding import build_crawler
from crawlproject.runtime.spider import profile_of
from crawlproject.steering.receiving import denied_patterns
from crawlproject.storage.folder import has_workers
from crawlproject.wording import counted


def run(path: Path, settings: BaseSettings, opts: argparse.Namespace) -> Iterator[str]:
    """Rebuild a folder's state, and yield the lines of a summary."""
    if (members := folders.find_even_damaged(path)) != [path]:
        raise CrawlError(f"{path} holds workers' folders. Name the one that is damaged, such as {members[-1]}.")
    try:
        profile = profile_of(get_spider_loader(settings).load(opts.spider)) if opts.spider else WEB
    except KeyError:
        raise CrawlError(f"This project has no spider {opts.spider!r}.") from None
    result = rebuild(path, partial(build_crawler, settings, profile, denied=denied_patterns(path)), force=opts.force)
    if result is None:
        yield f"The state of {path} is sound. Only its crawl.json was damaged, and is written anew."
    else:
        yield from _summary(path, result, opts.spider or "web")


def _summary(path: Path, result: Rebuilt, spider: str) -> Iterator[str]:
    counts, info = result.counts, result.info
    yield f"Rebuilt  {path} from {counted(counts.visits, 'archived visit')}"
    yield f"Left     {counted(result.queued, 'URL')} queued"
    if counts.retracted:
        yield f"Skipped  {counted(counts.retracted, 'response')} that the crawl had doubted"
    for file in result.damaged:
        yield f"Lost     {file.damaged_bytes:,} damaged bytes of {file.path}"
    if counts.without_body:
        yield f"Lost     {counted(counts.without_body, 'response')} whose body is missing or cannot be decoded"
    if counts.inferred_seeds:
        yield f"Seeds    {counted(counts.inferred_seeds, 'page')} that nothing links to, as the archive names none"
    if result.old_state:
        yield f"Kept     the old state as {result.old_state}"
    yield "Marks    of earlier exports no longer hold"
    if info:
        spider = info.notes.get("spider", spider)
    folder = path.parent if info and has_workers(info.notes) else path
    yield f"Go on    with the crawl's own seeds and settings: {hints.run_folder(spider, folder)}"
