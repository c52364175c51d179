"""Redis format 1 becomes format 2 in place, once no worker of the earlier release is left to misread it."""

import json

import pytest

from crawlproject.distributed.server import FORMAT, Server
from crawlproject.distributed.session import Session, Terms
from crawlproject.model import CrawlError
from tests.compatibility import stored


def test_the_upgrade_waits_for_earlier_workers_and_changes_no_partition(redis_server):
    client = redis_server().client()
    stored.restore(client, json.loads((stored.HERE / "redis-1" / "redis.json").read_text()))
    agreed = {name: json.loads(client.hget("web:crawl:meta", name)) for name in ("fixed", "scope", "budgets")}

    def join(**differences):
        terms = Terms(**agreed | differences, mode="continue", pages=0)
        Session(Server(client, "web"), "new", "new", terms, 60, "web:start_urls", "", 0).join()

    def earlier_worker(expires):
        client.hset("web:crawl:workers", "old", json.dumps({"term": "t", "expires": expires, "turn": 1, "grant": 0}))

    earlier_worker(expires=2**52)
    before = stored.dump(client)
    with pytest.raises(CrawlError, match="workers of an earlier release"):
        join()
    assert stored.dump(client) == before

    earlier_worker(expires=0)
    with pytest.raises(CrawlError, match="contradicts"):
        join(fixed={"spider": "other"})
    assert client.hget("web:crawl:meta", "format") == b"1"

    join()
    assert client.hget("web:crawl:meta", "format") == b"%d" % FORMAT
    assert client.hkeys("web:crawl:workers") == [b"new"]  # so a frozen one must join again, and is refused
    changed = {key for key, value in stored.dump(client).items() if value != before[key]}
    assert changed == {"web:crawl:meta", "web:crawl:workers"}
