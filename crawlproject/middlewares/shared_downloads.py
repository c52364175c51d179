"""Makes one download, or login, serve all who need it at the same time."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred

Key = TypeVar("Key")
Value = TypeVar("Value")


class SharedDownloads(Generic[Key, Value]):
    def __init__(self) -> None:
        self._waiters: dict[Key, list[Deferred[Value]]] = {}

    async def share(self, key: Key, work: Callable[[], Awaitable[Value]]) -> Value:
        """Do ``work``, or take the result of the one that is under way for this key."""
        if key in self._waiters:
            # A Deferred each: a shared one would give its result only to the first waiter.
            self._waiters[key].append(mine := Deferred[Value]())
            return await maybe_deferred_to_future(mine)
        self._waiters[key] = []
        try:
            value = await work()
        except BaseException as error:
            for waiter in self._waiters.pop(key):
                waiter.errback(error)
            raise
        for waiter in self._waiters.pop(key):
            waiter.callback(value)
        return value
