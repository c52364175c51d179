"""What a crawl that runs for months meets at once: bad nights, workers, prunes, orders and readers."""

import itertools
import signal

import pytest

from crawlproject import open_crawl
from tests.detect import nights
from tests.retention.folders import check
from tests.revisit.sites import Site, product
from tests.together.support import Chunks, Private, command, posted, site_file
from tests.workers.fleet import statuses, workers


@pytest.mark.slow
def test_a_bad_night_on_workers_that_have_other_folders_changes_nothing(serve, crawl, redis_server):
    redis, hook, sites = redis_server(), serve({"/": ""}), {"bad.test": nights.Site(8), "good.test": nights.Site(8)}
    server = serve(lambda request: sites[request.host.partition(":")[0]](request))
    settings = {"CRAWL_MAX_WAIT": 0, "CRAWL_WEBHOOK": hook.url()}
    assert statuses(workers(crawl, redis, 1, *(server.url("/", name) for name in sites), **settings)) == [0]
    folders = [crawl.folder, crawl.cwd / "elsewhere"]
    with open_crawl(crawl.folder) as results:
        index = Chunks().update(results)
    before = dict(index.texts)

    def refresh(count, folder):
        runs = workers(crawl, redis, count, CRAWL_MODE="refresh", CRAWL_DIR=folder, **settings)
        ended = statuses(runs)
        with open_crawl(*folders) as results:
            assert index.update(results).texts == Chunks().update(results).texts
        return ended, [item["url"] for run in runs for item in run.items]

    sites["bad.test"].fail("maintenance")
    assert refresh(2, folders[1]) == ([3, 3], []), crawl.runs
    assert (index.texts, hook.requests) == (before, [])
    assert not any("unreachable" in run.output for run in crawl.runs)

    sites["bad.test"].fail(None)
    sites["bad.test"].texts["/p2"] += "<p>Neu im Angebot.</p>"
    edited = server.url("/p2", "bad.test")
    assert refresh(1, folders[0]) == ([0], [edited]), crawl.runs
    assert posted(hook, server) == [(edited, "changed")]


@pytest.mark.slow
def test_an_index_a_mirror_and_a_webhook_follow_a_watch_that_prunes(serve, crawl):
    site, prices, hook = Site(6), itertools.count(), serve({"/": ""})
    site.pages["/p1"] = lambda request: product("/p1", price=str(next(prices) // 6))
    server, index, mirror = serve(site), Chunks(), crawl.cwd / "mirror"
    command(crawl, "crawl", server.url(), "--dir", crawl.folder, "--delay", "0", "-s", "CRAWL_DELAY_FACTOR=0")
    settings = ["CRAWL_KEEP=1", "CRAWL_REVISIT_MIN=0", f"CRAWL_WEBHOOK={hook.url()}"]
    run = crawl.console("watch", crawl.folder, "--rate", "300/s", *(f"-s{one}" for one in settings))

    def follow():
        with open_crawl(crawl.folder) as results:
            index.update(results)
            assert not results.write_markdown(mirror)["unreadable"]

    for requests in (100, 200, 250):
        run.wait_until(lambda requests=requests: len(server.requests) > requests)
        follow()
    refused = command(crawl, "folder", "prune", crawl.folder, "--keep", "1", "--yes", status=1)
    assert "CRAWL_KEEP" in refused.output
    command(crawl, "steer", crawl.folder, "deny", "/p2")
    site.pages |= {"/p1": product("/p1", price="last"), "/p3": None}
    run.wait_until(
        lambda: ("/p3", "gone") in posted(hook, server) and any(b"$last" in one.body for one in hook.requests)
    )
    run.signal(signal.SIGINT).wait()
    follow()

    with open_crawl(crawl.folder) as results:
        assert index.texts == Chunks().update(results).texts
        assert len(results.versions(server.url("/p1"))) < posted(hook, server).count(("/p1", "changed"))
    assert sorted(file.stem for file in mirror.rglob("*.md")) == ["index", "p1", "p4", "p5"]
    assert not any(b'"diff": null' in request.body for request in hook.requests)
    check(crawl.folder)


@pytest.mark.slow
def test_a_site_file_with_a_login_and_a_webhook_runs_on_two_cores(serve, crawl):
    site, hook = Site(6), serve({"/": ""})
    server = serve(private := Private(site))
    file = site_file(crawl, server, top="CRAWL_WEBHOOK = '${HOOK}'")
    crawl.env["HOOK"] = hook.url()
    command(crawl, "crawl", file, "--workers", "2")
    site.pages["/p1"] = product("/p1", price="5.00")
    command(crawl, "refresh", crawl.folder)
    assert posted(hook, server) == [("/p1", "changed")]
    kept = b"".join(file.read_bytes() for file in crawl.folder.rglob("*") if file.is_file())
    assert [secret for secret in private.secrets if secret.encode() in kept] == []

    asked = len(server.requests)
    assert "cannot be pruned" in command(crawl, "watch", crawl.folder, "-s", "CRAWL_KEEP=1", status=1).output
    assert "cannot be steered" in command(crawl, "steer", crawl.folder, "deny", "/p2", status=1).output
    assert len(server.requests) == asked
