"""Control over the download handlers' connections: where they may lead, and how many stay open."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.asyncio import run_in_thread
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.error import DNSLookupError
from twisted.internet.interfaces import IResolutionReceiver
from twisted.python.failure import Failure
from zope.interface import implementer  # type: ignore[import-untyped]

logger = logging.getLogger(__name__)

MAX_IDLE_CONNECTIONS = 256

Allowed = Callable[[str, str], bool]
"""Takes a host name and one of its addresses."""


class AddressRefused(IgnoreRequest):
    def __init__(self, name: str, address: str) -> None:
        super().__init__(f"{name} is at the non-public address {address}; CRAWL_ALLOW_NETWORKS can allow it")


def guard(crawler: Crawler, allowed: Allowed) -> None:
    """Judge addresses between the look-up and the connection, so that a name cannot change its answer."""
    handlers = crawler.engine.downloader.handlers
    for handler in filter(None, map(handlers._get_handler, ("http", "https"))):
        pool, session = getattr(handler, "_pool", None), getattr(handler, "_session", None)
        if hasattr(pool, "_newConnection"):
            _guard_twisted(pool, allowed)
            _tame_pool(pool)
        elif hasattr(connector := getattr(session, "connector", None), "_resolve_host"):
            _guard_aiohttp(connector, allowed)
        else:
            logger.warning(
                "With %s, links to non-public IP addresses are refused, but not names that resolve to them.",
                type(handler).__name__,
            )


def _guard_aiohttp(connector: Any, allowed: Allowed) -> None:
    resolve = connector._resolve_host

    async def resolve_allowed(host: str, port: int, traces: Any = None) -> list[Any]:
        found = await resolve(host, port, traces)
        kept = [result for result in found if allowed(host, result["host"])]
        if found and not kept:
            raise AddressRefused(host, found[0]["host"])
        return kept

    connector._resolve_host = resolve_allowed


@implementer(IResolutionReceiver)
class _Sieve:
    """Stands between one endpoint and the reactor's resolver."""

    def __init__(self, resolver: Any, name: str, allowed: Allowed) -> None:
        self._resolver, self._name, self._allowed = resolver, name, allowed
        self._refused, self._passed = "", False

    def resolveHostName(self, receiver: Any, *args: Any, **kwargs: Any) -> Any:
        self._receiver = receiver
        return self._resolver.resolveHostName(self, *args, **kwargs)

    def resolutionBegan(self, resolution: Any) -> None:
        self._receiver.resolutionBegan(resolution)

    def addressResolved(self, address: Any) -> None:
        if self._allowed(self._name, address.host):
            self._passed = True
            self._receiver.addressResolved(address)
        else:
            self._refused = address.host

    def resolutionComplete(self) -> None:
        self._receiver.resolutionComplete()

    def explain(self, failure: Failure) -> Failure:
        if self._refused and not self._passed:
            raise AddressRefused(self._name, self._refused)
        return failure


def _guard_twisted(pool: Any, allowed: Allowed) -> None:
    connect = pool._newConnection

    def connect_allowed(key: Any, endpoint: Any) -> Any:
        inner = getattr(endpoint, "_wrappedEndpoint", endpoint)  # under TLS
        if hasattr(inner, "_tunneledHost"):  # a tunnel through a proxy, which the user named
            return connect(key, endpoint)
        sieve = _Sieve(inner._getNameResolverAndMaybeWarn(inner._reactor), inner._hostBytes.decode(), allowed)
        inner._getNameResolverAndMaybeWarn = lambda reactor: sieve
        return connect(key, endpoint).addErrback(sieve.explain)

    pool._newConnection = connect_allowed


def _tame_pool(pool: Any) -> None:
    pool.retryAutomatically = False  # it would repeat a dropped request at once, with no gap
    put = pool._putConnection

    def put_bounded(key: Any, connection: Any) -> None:
        """Twisted keeps an idle connection to every host for minutes, which exhausts a broad crawl's files."""
        put(key, connection)
        if len(pool._timeouts) > MAX_IDLE_CONNECTIONS:
            oldest = next(iter(pool._timeouts.values()))
            arguments = oldest.args
            oldest.cancel()
            pool._removeConnection(*arguments)

    pool._putConnection = put_bounded


async def resolve(crawler: Crawler, name: str) -> str | None:
    """One address of a host name, from the resolver that the downloads use."""
    try:
        if not crawler.settings.getbool("TWISTED_REACTOR_ENABLED"):
            return str((await run_in_thread(socket.getaddrinfo, name, None))[0][4][0])
        from twisted.internet import reactor  # noqa: TID251

        return str(await maybe_deferred_to_future(reactor.resolve(name)))  # type: ignore
    except (OSError, UnicodeError, DNSLookupError):
        return None
