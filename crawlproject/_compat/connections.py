"""Control over the download handlers' connections: where they may lead, and how many stay open."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import run_in_thread
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.error import DNSLookupError
from twisted.internet.interfaces import IResolutionReceiver
from twisted.python.failure import Failure
from zope.interface import implementer  # type: ignore[import-untyped]

from crawlproject.download.faults import AddressRefused
from crawlproject.formats import addresses, urls

logger = logging.getLogger(__name__)

MAX_IDLE_CONNECTIONS = 256

Allowed = Callable[[str, str], bool]
"""Takes a host name and one of its addresses."""


def _clients(crawler: Crawler) -> Iterator[tuple[Any, Any, Any]]:
    """Each web handler, with its Twisted pool or its aiohttp session, if it has one."""
    for handler in filter(None, map(crawler.engine.downloader.handlers._get_handler, ("http", "https"))):
        yield handler, getattr(handler, "_pool", None), getattr(handler, "_session", None)


def forbid_instant_repeats(crawler: Crawler) -> None:
    """Both HTTP clients would send a dropped request again at once, with no gap. RetryMiddleware does it later."""
    for _, pool, session in _clients(crawler):
        if hasattr(pool, "retryAutomatically"):
            pool.retryAutomatically = False
            _drop_closing_connections(pool)
        if hasattr(session, "_retry_connection"):
            session._retry_connection = False


def _drop_closing_connections(pool: Any) -> None:
    """Twisted pools an HTTP/1.0 connection too, and relies on that repeat when it finds it closed."""
    put = pool._putConnection

    def put_if_open(key: Any, connection: Any) -> None:
        parser = connection._parser
        tokens = b"".join(parser.connHeaders.getRawHeaders(b"Connection", ())).lower()
        if b"close" in tokens or (parser.response.version[1:] < (1, 1) and b"keep-alive" not in tokens):
            connection.transport.loseConnection()
        else:
            put(key, connection)

    pool._putConnection = put_if_open


def guard(crawler: Crawler, allowed: Allowed) -> None:
    """Judge addresses between the look-up and the connection, so that a name cannot change its answer."""
    gate = _Gate(allowed)
    _guard_requests(crawler.engine.downloader.handlers, gate)
    for handler, pool, session in _clients(crawler):
        if hasattr(pool, "_newConnection"):
            pool._newConnection = _guarded(pool._newConnection, gate)
            if hasattr(handler, "connect_plainly"):  # ours
                handler.connect_plainly = _guarded(handler.connect_plainly, gate)
            _tame_pool(pool)
        elif hasattr(connector := getattr(session, "connector", None), "_resolve_host"):
            _guard_aiohttp(connector, gate)
            _tame_connector(connector)
        else:
            logger.warning(
                "With %s, links to non-public IP addresses are refused, but not names that resolve to them.",
                type(handler).__name__,
            )


class _Gate:
    """The scope's verdict, and the user's proxies, which may be anywhere."""

    def __init__(self, allowed: Allowed) -> None:
        self._allowed = allowed
        self._proxies: set[tuple[str | None, int]] = set()

    def check(self, request: Request) -> None:
        """Refuse what a URL gives away by itself. That is all there is to judge when a proxy does the look-up."""
        name = urls.hostname(request.url)
        address = str(addresses.literal(name) or "")
        if proxy := request.meta.get("proxy"):
            parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
            self._proxies.add((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)))
            if name.rpartition(".")[2] == "localhost":  # RFC 6761, 6.3
                address = "127.0.0.1"
        if address and not self._allowed(name, address):
            raise AddressRefused(name, address)

    def opens(self, name: str, port: int, address: str) -> bool:
        return (name, port) in self._proxies or self._allowed(name, address)


def _guard_requests(handlers: Any, gate: _Gate) -> None:
    download = handlers.download_request_async

    async def download_allowed(request: Request) -> Any:
        gate.check(request)
        return await download(request)

    handlers.download_request_async = download_allowed


def _guard_aiohttp(connector: Any, gate: _Gate) -> None:
    resolve = connector._resolve_host

    async def resolve_allowed(host: str, port: int, traces: Any = None) -> list[Any]:
        found = await resolve(host, port, traces)
        kept = [result for result in found if gate.opens(host, port, result["host"])]
        if found and not kept:
            raise AddressRefused(host, found[0]["host"])
        return kept

    connector._resolve_host = resolve_allowed


def _tame_connector(connector: Any) -> None:
    release = connector._release

    def release_bounded(key: Any, protocol: Any, **options: Any) -> None:
        """aiohttp limits the connections in use, but not the idle ones."""
        release(key, protocol, **options)
        if len(connector._conns) > MAX_IDLE_CONNECTIONS:
            for idle, _ in connector._conns.pop(next(iter(connector._conns))):
                idle.close()

    connector._release = release_bounded


@implementer(IResolutionReceiver)
class _Sieve:
    """Stands between one endpoint and the reactor's resolver."""

    def __init__(self, resolver: Any, name: str, gate: _Gate) -> None:
        self._resolver, self._name, self._gate = resolver, name, gate
        self._refused, self._passed = "", False

    def resolveHostName(self, receiver: Any, *args: Any, **kwargs: Any) -> Any:
        self._receiver = receiver
        return self._resolver.resolveHostName(self, *args, **kwargs)

    def resolutionBegan(self, resolution: Any) -> None:
        self._receiver.resolutionBegan(resolution)

    def addressResolved(self, address: Any) -> None:
        if self._gate.opens(self._name, address.port, address.host):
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


def _guarded(connect: Callable[[Any, Any], Any], gate: _Gate) -> Callable[[Any, Any], Any]:
    def connect_allowed(key: Any, endpoint: Any) -> Any:
        inner = getattr(endpoint, "_wrappedEndpoint", endpoint)  # under TLS
        if hasattr(inner, "_tunneledHost"):  # a tunnel through a proxy, which the user named
            return connect(key, endpoint)
        sieve = _Sieve(inner._getNameResolverAndMaybeWarn(inner._reactor), inner._hostBytes.decode(), gate)
        inner._getNameResolverAndMaybeWarn = lambda reactor: sieve
        return connect(key, endpoint).addErrback(sieve.explain)

    return connect_allowed


def _tame_pool(pool: Any) -> None:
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
