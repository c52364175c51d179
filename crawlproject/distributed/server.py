"""The calls to Redis, and what their failures mean. They block, so a crawl makes them in a thread."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, NamedTuple

import redis
from redis.exceptions import MasterDownError

from crawlproject.model import CrawlError
from strategies.parallel import PARTITIONS

FORMAT = 2
"""Format 2 only adds to format 1, whose entries ``wire.py`` still reads. So a migration changes just the number."""
SEEDS = PARTITIONS
"""The partition whose mail is the seeds that users have pushed."""
SCOPE = -1
INFIX = ":crawl:"
"""Between a crawl's name and the rest of each of its keys."""

_OF_WORKERS = ("workers", "folders", "states")
_SHARED = ("meta", *_OF_WORKERS, "owners", "homes", "loads", "mailed", "scope", "scope-set", "garbage")
_OF_PARTITION = ("urls", "rows", "facts", "mail")


class Unreachable(CrawlError):
    """Redis does not answer, but may later."""


class Stored(NamedTuple):
    """All that Redis holds of a partition."""

    urls: list[bytes]
    rows: list[bytes]
    facts: dict[bytes, bytes]


def json_object(text: str) -> dict[str, Any]:
    """Return the JSON object in a field of Redis, or an empty one if the field is damaged."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}


class Server:
    """One crawl in one Redis."""

    CHUNK = 500

    def __init__(self, client: redis.Redis, name: str) -> None:
        self.client: Any = client
        self.name = name
        self.prefix = name + INFIX
        where = client.connection_pool.connection_kwargs
        place = where.get("path") or f"{where.get('host', 'localhost')}:{where.get('port', 6379)}"
        self.address = place if str(where.get("db") or 0) == "0" else f"{place}/{where['db']}"
        """Without the password."""
        self._script = client.register_script(files(__package__).joinpath("sync.lua").read_text("utf-8"))

    @contextmanager
    def explained(self) -> Iterator[None]:
        place = f"Redis at {self.address}"
        try:
            yield
        except redis.AuthenticationError:
            raise CrawlError(f"{place} refuses the user name or password in REDIS_URL or REDIS_PARAMS.") from None
        except (redis.ConnectionError, redis.TimeoutError, OSError) as error:
            raise Unreachable(f"{place} cannot be reached: {str(error).rstrip('.')}.") from None
        except redis.RedisError as error:
            if isinstance(error, redis.OutOfMemoryError) or "OOM " in str(error):
                raise CrawlError(
                    f"{place} is out of memory: it has reached its maxmemory. Nothing that it holds is lost. "
                    "Raise the limit, and start the workers again."
                ) from None
            is_replica = isinstance(error, redis.ReadOnlyError | MasterDownError)
            if is_replica or str(error).startswith(("BUSY", "MISCONF", "NOREPLICAS")):
                # After a failover the address leads to another server, but an open connection stays with this one.
                self.client.connection_pool.disconnect(inuse_connections=False)
                raise Unreachable(f"{place} takes no writes: {str(error).rstrip('.')}.") from None
            raise CrawlError(f"{place} answers with an error: {error}") from None

    def check(self) -> None:
        """Refuse a server that could drop part of a crawl unnoticed."""
        with self.explained():
            try:
                info = self.client.info("server") | self.client.info("memory")
            except redis.ResponseError:  # some providers forbid INFO
                return
        if int(str(info.get("redis_version", 7)).partition(".")[0]) < 7:
            raise CrawlError(f"Redis at {self.address} has version {info['redis_version']}, but 7 or newer is needed.")
        policy = str(info.get("maxmemory_policy", "noeviction"))
        if policy != "noeviction" and not policy.startswith("volatile-"):  # those spare keys that never expire, as ours
            raise CrawlError(
                f"Redis at {self.address} has maxmemory-policy {policy}, which evicts keys when it is full. "
                "A crawl needs maxmemory-policy noeviction, or one of the volatile-* policies."
            )

    def call(self, ask: Mapping[str, Any], arguments: Sequence[bytes | int] = ()) -> dict[str, Any]:
        """Run ``sync.lua``. The answer's ``mail`` holds lists of entries by partition."""
        with self.explained():
            text, mail = self._script(args=[json.dumps({"prefix": self.prefix, **ask}), *arguments])
        return {**json.loads(text.decode(errors="replace")), "mail": dict(mail)}

    def load(self, partition: int) -> Stored:
        """Read a partition.

        Only its owner writes to a partition, so reading it in pieces is safe, and blocks nobody for long.
        """
        with self.explained():
            facts = dict(self.client.hscan_iter(f"{self.prefix}facts:{partition}", count=10 * self.CHUNK))
            return Stored(self._list(f"urls:{partition}"), self._list(f"rows:{partition}"), facts)

    def agreed(self, group: str) -> bytes | None:
        """Return a group of the settings that the latest run's workers agreed on, if there is a crawl."""
        with self.explained():
            found: bytes | None = self.client.hget(f"{self.prefix}meta", group)
        return found

    def reported_visits(self, folder: str) -> int:
        """Return how many visits a worker's folder has said that it holds."""
        with self.explained():
            count = self.client.hget(f"{self.prefix}folders", folder) or b""
        return int(count) if count.isdigit() and len(count) < 16 else 0

    def page_states(self, partition: int) -> Iterator[tuple[bytes, bytes]]:
        """Yield the names and values of a partition's facts that are page states."""
        with self.explained():
            yield from self.client.hscan_iter(f"{self.prefix}facts:{partition}", match="c*", count=10 * self.CHUNK)

    def _list(self, name: str) -> list[bytes]:
        found: list[bytes] = []
        while True:
            found += (chunk := self.client.lrange(self.prefix + name, len(found), len(found) + self.CHUNK - 1))
            if len(chunk) < self.CHUNK:
                return found

    def keys(self) -> list[str]:
        """Every key that the crawl may have."""
        names = [*_SHARED, *(f"{kind}:{number}" for kind in _OF_PARTITION for number in range(SEEDS + 1))]
        return [self.prefix + name for name in names]
