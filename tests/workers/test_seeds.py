"""Seeds that are pushed to Redis."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.support.server import page
from tests.workers.fleet import members, shared


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.slow
def test_seeds_are_taken_at_any_time_and_in_any_form(serve, crawl, redis_server):
    server, dead, redis = serve(lambda request: page(title=request.path)), serve({}), redis_server()
    client, key = redis.client(), "web:start_urls"
    dead.stop()
    crawl.hosts["bare.test"] = "127.0.0.1"
    post = json.dumps({"url": server.url("/post"), "method": "POST"})
    garbage = [b"\xff\xfe", b"", b"no seed", b"{", b'{"url": 5}', b"ftp://me:sesame@bare.test/", post.encode()]
    client.rpush(key, server.url("/before"), *garbage, json.dumps({"url": server.url("/json"), "meta": {"a": 1}}))
    run = crawl.start(**shared(redis, MAX_IDLE_TIME_BEFORE_CLOSE=0, CRAWL_MAX_WAIT=0))
    run.wait_until(lambda: "Waiting for seeds in web:start_urls" in run.output)

    time.sleep(2)
    before = cpu_seconds(run.process.pid)
    time.sleep(2)
    assert cpu_seconds(run.process.pid) - before < 0.2

    client.sadd(key, f"bare.test:{server.port}/set", dead.url(name="localhost"))
    run.wait_until(lambda: run.output.count("Waiting for seeds") > 1)  # the dead host does not end the wait
    client.zadd(key, {server.url("/zset"): 1, server.url("/before"): 2})
    run.wait_until(lambda: len(run.items) >= 4 and "/zset" in server.pages)

    assert run.signal().wait().status == 130, run
    assert sorted(server.pages) == ["/before", "/json", "/set", "/zset"]
    assert client.lrange("web:crawl:garbage", 0, -1) == garbage
    assert run.output.count("is set aside:") == len(garbage) and "sesame" not in run.output, run


def test_a_worker_waits_as_long_as_it_is_told(serve, crawl, redis_server):
    server, redis = serve({"/": page()}), redis_server()
    client = redis.client()
    client.rpush("in:news", server.url())
    run = crawl(**shared(redis, MAX_IDLE_TIME_BEFORE_CLOSE=1, CRAWL_NAME="news", REDIS_START_URLS_KEY="in:%(name)s"))

    assert run.status == 0 and server.pages == ["/"] and "Waiting for seeds in in:news" in run.output, run
    assert time.monotonic() - server.requests[-1].finished >= 1
    assert not members(client, "news")
