"""The URLs and sites that have been erased from a folder. They are listed outside the state, to outlast a rebuild."""

import json
from dataclasses import dataclass
from pathlib import Path

from crawlproject.formats import urls
from crawlproject.model import CrawlError
from crawlproject.storage import disk, versions

FILE = "erased.json"
FORMAT = 1


@dataclass(frozen=True)
class Erasures:
    addresses: frozenset[str] = frozenset()
    """Each as :func:`address` spells it."""
    sites: frozenset[str] = frozenset()
    """Host names, for any scheme and port; and origins, for just one."""
    is_pending: bool = False
    """Whether an erase has begun, and may have left something."""

    def __bool__(self) -> bool:
        return bool(self.addresses or self.sites)

    def covers(self, url: str) -> bool:
        if self.sites and (urls.hostname(url) in self.sites or urls.origin(url) in self.sites):
            return True
        if not self.addresses:
            return False
        own = address(url)
        return own in self.addresses or own.partition("#")[0] in self.addresses  # a route would download its page


def address(url: str) -> str:
    """Return one spelling for all that the crawl takes for the same URL."""
    return urls.normal_escapes(urls.link_with_route(url))


def read(path: Path) -> Erasures:
    try:
        values = versions.load_json(path / FILE, (path / FILE).read_bytes(), FORMAT)
        return Erasures(frozenset(values["urls"]), frozenset(values["sites"]), values["pending"])
    except FileNotFoundError:
        return Erasures()
    except (ValueError, KeyError, TypeError):
        raise CrawlError(f"{path / FILE} is damaged. Restore it, or delete it and erase those URLs again.") from None


def write(path: Path, erasures: Erasures) -> None:
    values = {"urls": sorted(erasures.addresses), "sites": sorted(erasures.sites), "pending": erasures.is_pending}
    with disk.replacing(path / FILE, path / f"{FILE}.new") as draft:
        draft.write_text(json.dumps(versions.stamped(values, FORMAT), indent=1) + "\n")
    disk.sync(path)
