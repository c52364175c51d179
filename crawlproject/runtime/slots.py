"""Tells a download slot that a spider chose from one that was only filled in."""

from scrapy import Request
from xxhash import xxh32_hexdigest

from crawlproject.formats import urls
from crawlproject.frontier.hosts import Hosts, Site


class _HostSlot(str):
    """Scrapy writes the host name into ``meta``, and a redirect or a copied ``meta`` takes it to other hosts."""

    __slots__ = ()


def explicit_slot(request: Request) -> str | None:
    slot = request.meta.get("download_slot")
    if slot is None or isinstance(slot, _HostSlot):
        return None
    # Slots are stored and logged, and a proxy's URL is a common name for one. The hash keeps its users apart.
    credentials, at, rest = str(slot).rpartition("@")
    return f"{rest}#{xxh32_hexdigest(credentials.encode())}" if at else rest


def fill_slot(request: Request, hostname: str) -> None:
    if explicit_slot(request) is None:
        request.meta["download_slot"] = _HostSlot(hostname)


def site_of(hosts: Hosts, request: Request) -> Site:
    return hosts.site(urls.origin(request.url), explicit_slot(request))
