"""The crawls in a Redis as an operator sees them, and their removal."""

from collections import Counter
from contextlib import suppress
from typing import Any

from crawlproject.distributed.server import INFIX, Server, json_object
from crawlproject.model import CrawlError

# One step, so that no worker joins in between. It must work on a full server: it is how room is made.
_REMOVE = """#!lua flags=allow-oom,no-cluster
local clock, live = redis.call('TIME'), 0
for _, text in ipairs(redis.pcall('HVALS', ARGV[1])) do
  local ok, is_live = pcall(function() return cjson.decode(text).expires >= clock[1] * 1000 end)
  if ok and is_live then live = live + 1 end
end
if live > 0 and ARGV[2] == '' then return {live, 0} end
return {0, redis.call('UNLINK', unpack(KEYS))}
"""


def names(server: Server) -> list[str]:
    end = f"{INFIX}meta"
    with server.explained():
        keys = set(server.client.scan_iter(f"*{end}", count=1000, _type="hash"))
    return sorted(key.decode(errors="replace").removesuffix(end) for key in keys)


def status(server: Server) -> dict[str, Any]:
    """Describe a crawl and its workers. ``hosts`` counts those that have work, as their workers last reported."""
    with server.explained():
        meta, members, owners, loads = (_hash(server, name) for name in ("meta", "workers", "owners", "loads"))
        seconds, microseconds = server.client.time()
    if not meta:
        raise _unknown(server)
    hosts = Counter[str | None]()
    for partition, load in loads.items():
        hosts[owners.get(partition)] += _number(load)
    workers = []
    for name, text in members.items():
        worker = json_object(text)
        left = _number(worker.get("expires")) / 1000 - seconds - microseconds / 1e6
        state = "idle" if worker.get("verdict") else "working"
        if left < 0:
            state = "silent"
        label = str(worker.get("label", name))
        workers.append({"worker": label, "state": state, "hosts": hosts[name], "lease": round(max(left, 0), 1)})
    fixed, is_live = json_object(meta.get("fixed", "")), any(worker["state"] != "silent" for worker in workers)
    return {
        "name": server.name,
        "spider": fixed.get("spider"),
        "strategy": fixed.get("CRAWL_STRATEGY"),
        "run": _number(meta.get("run")),
        "mode": meta.get("mode"),
        "state": meta.get("ended") or ("running" if is_live else "interrupted"),
        "pages": _number(meta.get("spent")),
        "budget": _number(meta.get("pages")) or None,
        "hosts": 0 if meta.get("ended") == "finished" else hosts.total(),
        "garbage": _number(meta.get("garbage")),
        "workers": sorted(workers, key=lambda worker: str(worker["worker"])),
    }


def remove(server: Server, *, force: bool) -> int:
    """Return how many keys it had. Seeds that no worker has taken are the user's, and stay."""
    keys = server.keys()
    with server.explained():
        live, removed = server.client.eval(_REMOVE, len(keys), *keys, f"{server.prefix}workers", "force" * force)
    if live:
        raise CrawlError(
            f"The crawl {server.name!r} has {live} live worker{'s' * (live != 1)}. Stop them first, or add --force, "
            "which makes them fail. One that was killed counts until its lease has run out."
        )
    if not removed:
        raise _unknown(server)
    return int(removed)


def _unknown(server: Server) -> CrawlError:
    known = ", ".join(names(server)) or "none"
    return CrawlError(f"Redis at {server.address} has no crawl called {server.name!r}. Its crawls: {known}.")


def _hash(server: Server, name: str) -> dict[str, str]:
    is_sound = server.client.type(server.prefix + name) == b"hash"  # one damaged crawl must not hide the rest
    found = server.client.hgetall(server.prefix + name) if is_sound else {}
    return {key.decode(errors="replace"): value.decode(errors="replace") for key, value in found.items()}


def _number(value: Any) -> int:
    with suppress(ValueError, TypeError, OverflowError):
        return int(float(value))
    return 0
