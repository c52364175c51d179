"""``scrapy folder prune`` and ``scrapy folder erase``."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from scrapy.exceptions import UsageError
from scrapy.settings import BaseSettings

from crawlproject.formats import urls
from crawlproject.maintenance.removal import actions
from crawlproject.maintenance.removal.erasing import Erase
from crawlproject.maintenance.removal.versions import Keep
from crawlproject.model import CrawlError
from crawlproject.options.values import parsed
from crawlproject.results import folders
from crawlproject.results.known import KnownUrls
from crawlproject.results.source import opened
from crawlproject.storage import erasures, folder, private_redis
from crawlproject.storage.erasures import Erasures
from crawlproject.wording import counted, size

MAX_LISTED = 10
_DRY = "Nothing has been changed. To remove this for good, add --yes."


def keep(option: str | None, settings: BaseSettings) -> Keep:
    """Return what a prune keeps, by ``--keep`` or else by ``CRAWL_KEEP``."""
    name, value = ("--keep", option) if option else ("CRAWL_KEEP", settings.get("CRAWL_KEEP"))
    if value in (None, ""):
        raise UsageError("Say what to keep: --keep 90d, or --keep 3 for three versions.", print_help=False)
    return parsed(name, value, Keep.parse)


def prune(path: Path, keep: Keep, *, is_dry: bool) -> Iterator[str]:
    _refuse_workers(path)
    result = actions.prune(path, keep, is_dry=is_dry)
    yield f"{'Would prune' if is_dry else 'Pruned'} {path}:"
    yield f"History  {counted(result.versions, 'old version')}, {counted(result.visits, 'visit')}"
    yield f"Archive  {counted(result.records, 'response')}, {size(result.size)}, in {counted(result.files, 'file')}"
    if result.missing:
        yield f"Left     the old records of files that are not there: {', '.join(result.missing)}"
    if is_dry:
        yield _DRY


def erase(path: Path, addresses: Sequence[str], sites: Sequence[str], *, is_dry: bool) -> Iterator[str]:
    """Erase from a folder, or from each of the workers' folders in it."""
    members, wanted = folders.find([path]), _wanted(path, addresses, sites)
    unknown = set(wanted.addresses)
    for member in members:
        found = actions.erase(member, wanted, is_dry=is_dry)
        unknown -= set(map(erasures.address, found.urls.values()))
        yield from _erased(member, found, is_dry=is_dry)
    if unknown:
        yield "Unknown  to this crawl, so only barred. Check the spelling:"
        yield from _listed(sorted(unknown))
    if any(map(actions.is_workers, members)):
        yield "Workers  cannot use a folder again after an erase. It can still be read."
        yield from _erase_redis(path, is_dry=is_dry)
    elif not is_dry:
        yield "No crawl into this folder fetches them again, until you repeat this with --lift."
    if is_dry:
        yield _DRY


def _erase_redis(path: Path, *, is_dry: bool) -> Iterator[str]:
    if not private_redis.exists(path):
        yield "         Redis, and workers' folders elsewhere, keep what they have of these URLs."
        return
    if not is_dry:
        with folder.explained(path), folder.locked(path):
            private_redis.erase(path)
    yield "         The files of their Redis go too, since they hold these URLs."


def _erased(path: Path, found: Erase, *, is_dry: bool) -> Iterator[str]:
    records, known = found.records, list(found.urls.values())
    yield f"{'Would erase' if is_dry else 'Erased'} from {path}:"
    yield f"State    {counted(len(known), 'URL')}, with {counted(found.visits, 'visit')}"
    yield from _listed(known)
    yield f"Archive  {counted(records.count, 'response')}, {size(records.size)}, in {counted(records.files, 'file')}"
    yield "Derived  search indexes, merged copies, and states that a rebuild has replaced"
    if found.items:
        yield f"Waiting  {counted(len(found.items), 'item')}"
    if found.requests:
        yield f"Requests {len(found.requests):,} for other URLs, which carry data of these pages"
    if records.shared_with:
        yield "Kept     the same bodies for other URLs. To be rid of them, erase these too:"
        yield from _listed(records.shared_with)


def lift(path: Path, addresses: Sequence[str], sites: Sequence[str]) -> Iterator[str]:
    _refuse_workers(path)
    actions.lift(path, _wanted(path, addresses, sites))
    yield "The next crawl or refresh may fetch them again."


def _refuse_workers(path: Path) -> None:
    if folders.find([path]) != [path]:
        raise CrawlError(f"{path} holds workers' folders, from which pages can only be erased: {actions.FOR_WORKERS}.")


def _wanted(path: Path, addresses: Sequence[str], sites: Sequence[str]) -> Erasures:
    found = set()
    for text in map(str.strip, addresses):
        url = text if "://" in text else _with_scheme(path, text)
        if urls.link(url) is None:
            raise CrawlError(f"{text!r} is no http or https URL.")
        found.add(erasures.address(url))
    return Erasures(frozenset(found), frozenset(map(_site, sites)))


def _with_scheme(path: Path, text: str) -> str:
    with opened([path]) as source:
        if (url_id := KnownUrls(source).find(text)) is None:
            raise CrawlError(f"{path} does not know {text!r}. Give a whole URL, or a whole site with --site.")
        return source.store.url(url_id)


def _site(text: str) -> str:
    """Return a host name, or an origin if a scheme is given."""
    has_scheme = "://" in text
    url = urls.link(text.strip() if has_scheme else f"http://{text.strip()}")
    if url is None or url != f"{urls.origin(url)}/" or "*" in url:
        raise CrawlError(f"--site is {text!r}, but must be a host name such as example.org, without a path.")
    if has_scheme:
        return urls.origin(url)
    if urls.origin(url).rpartition(":")[2].isdecimal():
        raise CrawlError(f"--site is {text!r}. Leave out the port, or give the scheme too: {urls.origin(url)}")
    return urls.hostname(url)


def _listed(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"         {line}" for line in lines[:MAX_LISTED])
    if len(lines) > MAX_LISTED:
        yield f"         and {len(lines) - MAX_LISTED:,} more"
