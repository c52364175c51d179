"""Hooks into the download handlers' connections: where they may lead, and how many stay open."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

from scrapy import Request
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from twisted.internet.interfaces import IResolutionReceiver
from twisted.python.failure import Failure
from zope.interface import implementer  # type: ignore[import-untyped]

from crawlproject._compat.selftest import require, unsupported

MAX_IDLE_CONNECTIONS = 256

Check = Callable[[str, int, str], Exception | None]
"""Takes a host name, a port and one of the name's addresses. Returns an error if it must not be connected to."""


def _clients(crawler: Crawler) -> Iterator[tuple[Any, Any, Any]]:
    """Yield each HTTP download handler, with its Twisted pool or its aiohttp session, if it has one."""
    for handler in filter(None, map(crawler.engine.downloader.handlers._get_handler, ("http", "https"))):
        yield handler, getattr(handler, "_pool", None), getattr(handler, "_session", None)


def forbid_instant_repeats(crawler: Crawler) -> None:
    """Keep the HTTP clients from sending a dropped request again with no delay. RetryMiddleware does it later."""
    for _, pool, session in _clients(crawler):
        if hasattr(pool, "retryAutomatically"):
            pool.retryAutomatically = False
            _drop_closing_connections(pool)
        if hasattr(session, "_retry_connection"):
            session._retry_connection = False


def _drop_closing_connections(pool: Any) -> None:
    """Keep connections that the server will close out of the pool. Twisted relies on that repeat for them."""
    put = pool._putConnection

    def put_if_open(key: Any, connection: Any) -> None:
        parser = connection._parser
        tokens = b"".join(parser.connHeaders.getRawHeaders(b"Connection", ())).lower()
        if b"close" in tokens or (parser.response.version[1:] < (1, 1) and b"keep-alive" not in tokens):
            connection.transport.loseConnection()
        else:
            put(key, connection)

    pool._putConnection = put_if_open


def filter_addresses(crawler: Crawler, check: Check) -> list[Any]:
    """Have every connection pass ``check``, and limit the idle ones. Return the handlers of an unknown kind."""
    require(crawler.engine, "downloader.handlers._get_handler")
    unknown = []
    for handler, pool, session in _clients(crawler):
        if isinstance(handler, HTTP11DownloadHandler):
            _filter_twisted(handler, check)
            _limit_twisted(pool)
        elif type(session).__module__.startswith("aiohttp."):
            _filter_aiohttp(session.connector, check)
            _limit_aiohttp(session.connector)
        else:
            unknown.append(handler)
    return unknown


def _filter_aiohttp(connector: Any, check: Check) -> None:
    require(connector, "_resolve_host", "_create_direct_connection", "_release", "_conns")
    if "_resolve_host" not in connector._create_direct_connection.__code__.co_names:
        raise unsupported("the address guard cannot see aiohttp's look-ups")
    resolve = connector._resolve_host

    async def resolve_allowed(host: str, port: int, traces: Any = None) -> list[Any]:
        found = await resolve(host, port, traces)
        errors = [check(host, port, result["host"]) for result in found]
        kept = [result for result, error in zip(found, errors, strict=True) if not error]
        if found and not kept:
            raise next(filter(None, errors))
        return kept

    connector._resolve_host = resolve_allowed


def _limit_aiohttp(connector: Any) -> None:
    release = connector._release

    def release_bounded(key: Any, protocol: Any, **options: Any) -> None:
        """aiohttp limits the connections in use, but not the idle ones."""
        release(key, protocol, **options)
        if len(connector._conns) > MAX_IDLE_CONNECTIONS:
            for idle, _ in connector._conns.pop(next(iter(connector._conns))):
                idle.close()

    connector._release = release_bounded


def _filter_twisted(handler: Any, check: Check) -> None:
    require(handler, "_pool._newConnection", "_pool._putConnection", "_pool._removeConnection", "_pool._timeouts")
    pool, connect = handler._pool, handler._pool._newConnection
    # First see that a download asks our resolver. This one finds no address, so nothing is sent.
    probe = _Probe()
    pool._newConnection = _with_resolver(connect, lambda resolver, name: probe)
    download = HTTP11DownloadHandler.download_request(handler, Request("http://probe.invalid/"))
    with closing(download), suppress(Exception):
        download.send(None)
    if not probe.was_asked:
        raise unsupported("the address guard cannot see Twisted's look-ups")

    pool._newConnection = _with_resolver(connect, lambda resolver, name: _Filter(resolver, name, check))
    if hasattr(handler, "open_connection"):  # our handler, which also makes connections of its own
        handler.open_connection = _with_resolver(
            handler.open_connection, lambda resolver, name: _Filter(resolver, name, check)
        )


def _with_resolver(connect: Callable[[Any, Any], Any], wrap: Callable[[Any, str], Any]) -> Callable[[Any, Any], Any]:
    """Wrap a function that connects an endpoint, so that the endpoint's resolver is ``wrap(resolver, host name)``."""

    def connect_with_resolver(key: Any, endpoint: Any) -> Any:
        inner = getattr(endpoint, "_wrappedEndpoint", endpoint)  # under TLS
        if hasattr(inner, "_tunneledHost"):  # a tunnel through a proxy, which the user named
            return connect(key, endpoint)
        resolver = wrap(inner._getNameResolverAndMaybeWarn(inner._reactor), inner._hostBytes.decode())
        inner._getNameResolverAndMaybeWarn = lambda reactor: resolver
        return connect(key, endpoint).addErrback(resolver.explain)

    return connect_with_resolver


class _Probe:
    """A resolver that finds nothing, and notes that it was asked."""

    was_asked = False

    def resolveHostName(self, receiver: Any, *args: Any, **kwargs: Any) -> None:
        self.was_asked = True
        receiver.resolutionComplete()

    def explain(self, failure: Failure) -> Failure:
        return failure


@implementer(IResolutionReceiver)
class _Filter:
    """A resolver for one connection, which passes on only the addresses that are allowed."""

    def __init__(self, resolver: Any, name: str, check: Check) -> None:
        self._resolver, self._name, self._check = resolver, name, check
        self._error: Exception | None = None
        self._passed = False

    def resolveHostName(self, receiver: Any, *args: Any, **kwargs: Any) -> Any:
        self._receiver = receiver
        return self._resolver.resolveHostName(self, *args, **kwargs)

    def resolutionBegan(self, resolution: Any) -> None:
        self._receiver.resolutionBegan(resolution)

    def addressResolved(self, address: Any) -> None:
        if error := self._check(self._name, address.port, address.host):
            self._error = error
        else:
            self._passed = True
            self._receiver.addressResolved(address)

    def resolutionComplete(self) -> None:
        self._receiver.resolutionComplete()

    def explain(self, failure: Failure) -> Failure:
        if self._error and not self._passed:
            raise self._error
        return failure


def _limit_twisted(pool: Any) -> None:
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
