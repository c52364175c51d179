"""``scrapy results status``, ``top`` and ``hosts``."""

import argparse
import json
import shlex
import threading

import networkx
import pytest

from crawlproject.commands.results import Command
from crawlproject.results import liveness, open_crawl
from crawlproject.storage.folder import Folder
from tests.results.test_workers import parent, workers  # noqa: F401
from tests.support import Reply, page, redirect, site


@pytest.fixture
def ask(capsys):
    """In this process, which spares a start-up. JSON lines come back as rows."""

    def ask(*words):
        command, parser = Command(), argparse.ArgumentParser()
        command.settings = {"LOG_LEVEL": "INFO"}
        command.add_options(parser)
        options, rest = parser.parse_known_args(list(map(str, words)))
        command.run(rest, options)
        out, err = capsys.readouterr()
        return [json.loads(line) for line in out.splitlines()] if "--format=jsonl" in words else out + err

    return ask


def test_status_follows_a_crawl_through_its_life_and_its_advice_works(serve, crawl, ask):
    def status():
        return ask("status", crawl.folder, "--format=jsonl")[0]

    routes, hold, held = site(12), threading.Event(), threading.Event()
    routes["/"] += page("/dead", "/hop", "/secret", "/never", "http://elsewhere.test/")
    routes |= {"/hop": redirect("/1"), "/robots.txt": "User-agent: *\nDisallow: /secret"}

    def route(request):
        if not hold.is_set():
            held.set()
            hold.wait(60)
        return routes.get(request.path)

    server, settings = serve(route), {"CRAWL_MAX_PAGES": 10, "CRAWL_DENY": "/never|'x", "CRAWL_SCOPE": "host"}
    run = crawl.start(server.url(), **settings).wait_until(held.is_set)
    assert status()["state"] == "running"
    run.kill()
    hold.set()
    assert status()["state"] == "killed"

    crawl(server.url(), **settings)
    found = status()
    assert (found["state"], found["reason"], found["pages"]) == ("stopped", "the page budget is reached", 10)
    assert found["queued"] == len(ask("top", crawl.folder, "--queued", "--format=jsonl")) > 0
    assert crawl.scrapy(*shlex.split(found["command"])[1:]).status == 0
    found = status()
    assert (found["state"], found["pages"], found["queued"], found["errors"]) == ("finished", 13, 0, 1)
    assert [run["pages"] for run in found["runs"]] == [10, 3]
    assert found["statuses"] == {"200": 12, "404": 1, "302": 1}
    assert found["skipped"] == {"out of scope": 1, "denied": 1, "robots.txt": 1}
    assert "finished: nothing is left" in (text := ask("status", crawl.folder)) and "CRAWL_MODE=refresh" in text

    with open_crawl(crawl.folder) as results:
        graph = results.graph()
    graph.remove_nodes_from(["http://elsewhere.test/", server.url("/never")])
    expected = networkx.pagerank(graph, tol=1e-10)
    scores = {row["url"]: row["score"] for row in ask("top", crawl.folder, "--format=jsonl")}
    whole = 1 - expected[server.url("/hop")]
    assert scores == pytest.approx({url: expected[url] / whole for url in map(server.url, site(12))}, rel=1e-3)
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert len(ask("top", crawl.folder, "-n", 3).splitlines()) == 4


def test_hosts_tell_what_sets_each_gap_and_who_asked_for_a_pause(serve, crawl, ask):
    plain = serve({"/": page("/dead")}, "127.0.0.1")
    strict = serve({"/": page(), "/robots.txt": "User-agent: *\nCrawl-delay: 0.2"}, "127.0.0.2")
    busy = serve({"/": Reply(429, {"Retry-After": "3000"})}, "127.0.0.3")
    crawl(plain.url(), strict.url(), busy.url(), DOWNLOAD_DELAY=0.01, CRAWL_MAX_WAIT=2)
    paused, *rows = ask("hosts", crawl.folder, "--format=jsonl")
    assert (paused["host"], paused["queued"]) == ("127.0.0.3", 1)
    assert paused["paused_until"] and "429" in paused["trouble"]
    assert [(row["host"], row["pages"], row["errors"], row["gap"], row["gap_reason"]) for row in rows] == [
        ("127.0.0.1", 2, 1, 0.01, "DOWNLOAD_DELAY"),
        ("127.0.0.2", 1, 0, 0.2, "Crawl-delay in robots.txt"),
    ]
    assert "paused until" in ask("hosts", crawl.folder)


def test_workers_are_counted_together(parent, workers, ask):  # noqa: F811
    def status():
        return ask("status", parent, "--format=jsonl")[0]

    for worker in workers:
        worker.store.select("INSERT INTO meta VALUES ('open', 'true'), ('spent', '1')")
        worker.commit()
    found = status()
    assert (found["state"], found["pages"], found["queued"], found["runs"][0]["pages"]) == ("running", 3, 2, 3)
    workers[0].close()
    assert status()["folders"] == {"running": 1, "killed": 1}
    workers[1].close()
    assert status()["state"] == "killed"


def test_asking_never_takes_the_lock(tmp_path, monkeypatch):
    folder = Folder(tmp_path)
    folder.store.select("INSERT INTO meta VALUES ('open', 'true')").connection.commit()
    with monkeypatch.context() as patch:
        patch.delattr("fcntl.flock")
        assert liveness.condition(tmp_path) == "running"
    folder.close()
    assert liveness.condition(tmp_path) == "killed"


def test_a_folder_with_nothing_gets_the_next_step(tmp_path, ask):
    Folder(empty := tmp_path / "empty").close()
    assert "scrapy crawl web -a seeds=URL" in ask("status", empty)
    assert all("scrapy results status" in ask(question, empty) for question in ("top", "hosts", "broken", "export"))
    assert "report.html" in ask("report", empty)
    assert "There is nothing to draw" in (empty / "report.html").read_text("utf-8")
    assert "is part of a crawl" in ask("report", empty, "-o", empty / "crawl.json")
    assert "Cannot write" in ask("report", empty, "-o", empty / "report.html" / "report.html")
    assert f"such as {empty}." in ask("status", tmp_path)
    assert "scrapy crawl web" in ask("status", tmp_path / "missing")
    assert all("not a crawl folder" in ask(question, tmp_path) for question in ("status", "top", "hosts", "report"))
