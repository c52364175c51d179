"""Optional speed-ups for Scrapy's signals. A page sends about ten, and each costs more than most of its receivers."""

import logging
from functools import cache
from inspect import CO_COROUTINE, CO_VARKEYWORDS
from types import MethodType
from typing import Any

from pydispatch import dispatcher
from scrapy import signals
from scrapy.exceptions import StopDownload
from twisted.python.failure import Failure

from crawlproject._compat.known import is_scrapys_or_ours

logger = logging.getLogger("scrapy.utils.signal")

Call = tuple[MethodType, tuple[str, ...]]
"""A receiver, and the names of its parameters."""


class DirectSignals:
    """Sends a signal directly if all its receivers are plain methods of Scrapy's or ours. Scrapy sends any other."""

    def __init__(self, manager: Any) -> None:
        self._sender = manager.sender
        self._scrapys_send, self._scrapys_send_async = manager.send_catch_log, manager.send_catch_log_async

    def send(self, signal: object, **arguments: Any) -> Any:
        calls = None if "sender" in arguments or "dont_log" in arguments else self._calls(signal)
        if calls is None:
            return self._scrapys_send(signal, **arguments)
        arguments.update(signal=signal, sender=self._sender)
        return [(receiver, _call(receiver, names, arguments)) for receiver, names in calls]

    async def send_async(self, signal: object, **arguments: Any) -> Any:
        """Send ``item_scraped`` without a task for each receiver."""
        if signal is signals.item_scraped and self._calls(signal) is not None:
            return self.send(signal, **arguments)
        return await self._scrapys_send_async(signal, **arguments)

    def _calls(self, signal: object) -> list[Call] | None:
        """Return how to call a signal's receivers, or ``None`` if that is left to Scrapy."""
        own = dispatcher.connections.get(id(self._sender), ())
        of_any_sender = dispatcher.connections.get(id(dispatcher.Any), ())
        if dispatcher.Any in own or signal in of_any_sender or dispatcher.Any in of_any_sender:
            return None
        calls = []
        for receiver in dispatcher.liveReceivers(own[signal]) if signal in own else ():
            names = _parameters(receiver.__func__) if type(receiver) is MethodType else None
            if names is None:
                return None
            calls.append((receiver, names))
        return calls


@cache
def _parameters(method: Any) -> tuple[str, ...] | None:
    """Return the names of a method's parameters, or ``None`` if it is another project's, may wait, or takes any."""
    if not is_scrapys_or_ours(method) or method.__code__.co_flags & (CO_COROUTINE | CO_VARKEYWORDS):
        return None
    names: tuple[str, ...] = method.__code__.co_varnames[1 : method.__code__.co_argcount]
    return names


def _call(receiver: MethodType, names: tuple[str, ...], arguments: dict[str, Any]) -> Any:
    """Return a receiver's answer or its failure, as Scrapy's ``send_catch_log`` does."""
    try:
        return receiver(**{name: arguments[name] for name in names if name in arguments})
    except Exception as error:
        if not isinstance(error, StopDownload):
            extra = {"spider": arguments.get("spider")}
            logger.exception("Error caught on signal handler: %(receiver)s", {"receiver": receiver}, extra=extra)
        return Failure()  # type: ignore[no-untyped-call]
