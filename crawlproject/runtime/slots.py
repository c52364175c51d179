"""Tells a download slot that a spider chose from one that was only filled in."""

from scrapy import Request

from crawlproject.formats import urls
from crawlproject.frontier.hosts import Hosts, Site


class _HostSlot(str):
    """Scrapy writes the host name into ``meta``, and a redirect or a copied ``meta`` takes it to other hosts."""

    __slots__ = ()


def explicit_slot(request: Request) -> str | None:
    slot = request.meta.get("download_slot")
    return None if slot is None or isinstance(slot, _HostSlot) else str(slot)


def fill_slot(request: Request, hostname: str) -> None:
    if explicit_slot(request) is None:
        request.meta["download_slot"] = _HostSlot(hostname)


def site_of(hosts: Hosts, request: Request) -> Site:
    return hosts.site(urls.origin(request.url), explicit_slot(request))
