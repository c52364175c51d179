"""`scrapy workers`."""

import json

from tests.workers.fleet import Web, command, failed_with, shared


def test_crawls_are_listed_inspected_and_removed(serve, crawl, redis_server):
    web, redis = Web(serve, crawl, hosts=3, pages=200), redis_server()
    client = redis.client()
    client.rpush("web:start_urls", "no seed")
    done = crawl.start(web.url(), **shared(redis, CRAWL_NAME="web:2", CRAWL_DIR="done", CRAWL_MAX_PAGES=4))
    live = crawl.start(web.url(), **shared(redis, DOWNLOAD_DELAY=0.5))
    assert done.wait().status == 0, done
    live.wait_until(lambda: len(web.fetches()) > 12 and client.hvals("web:crawl:loads").count(b"1") == 3)

    rows = [json.loads(line) for line in command(crawl, redis, "list", "--format", "jsonl").stdout.splitlines()]
    assert [(row["name"], row["state"], row["budget"], row["workers"], row["garbage"]) for row in rows] == [
        ("web", "running", None, 1, 1),
        ("web:2", "budget_reached", 4, 0, 0),
    ]
    status = command(crawl, redis, "status", "web")
    assert status.stdout.splitlines()[-1].split()[1:3] == ["working", "3"] and "worker-1" in status.stdout, status
    assert failed_with(command(crawl, redis, "status", "wbe"), "no crawl called 'wbe'", "web, web:2")
    assert failed_with(command(crawl, redis, "remove", "web"), "1 live worker", "--force")

    assert command(crawl, redis, "remove", "web", "--force").status == 0
    assert failed_with(live, "no longer in Redis"), live
    assert client.keys() and all(key.startswith(b"web:2:") for key in client.keys("*"))
    client.set("web:2:crawl:workers", "damaged")
    client.config_set("maxmemory", 1)
    assert "Removed" in command(crawl, redis, "remove", "web:2").stdout
    assert not client.keys()
