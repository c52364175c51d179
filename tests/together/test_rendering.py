"""Rendering together with logins, bad nights, workers and watches."""

import json
import signal

import pytest

from crawlproject import open_crawl
from tests.rendering.test_crawls import App, article, rows
from tests.retention.folders import all_bytes, check
from tests.support.server import Reply
from tests.together.support import Private, command, site_file
from tests.workers.fleet import shared

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("chromium")]

# Rails puts the token into the page, axios reads it from a cookie, and MediaWiki's scripts ask for it.
GUARDED_SHELL = '<meta name="csrf-token" content="{}"><div id="root"></div><script src="/app.js"></script>'
GUARDED_APP = """fetch("/token").then((answer) => answer.json()).then((asked) => {
  const inPage = document.querySelector("meta[name=csrf-token]").content;
  const inCookie = document.cookie.replace("XSRF-TOKEN=", "");
  const headers = {"X-Tokens": [inPage, inCookie, asked.csrfToken].join(" ")};
  return fetch("/api" + location.pathname, {method: "POST", headers});
}).then((answer) => answer.text()).then((html) => { document.getElementById("root").innerHTML = html; });"""


def test_scripts_behind_a_login_get_their_tokens_and_the_folder_does_not(serve, crawl):
    pages, other_port = {"/": article("Home", "/a"), "/a": article("Tea costs 3 euros")}, serve({"/x.js": ""})

    def route(request):
        token = private.token
        if request.path == "/app.js":
            return Reply(headers={"Content-Type": "text/javascript"}, body=GUARDED_APP)
        if request.path == "/token":
            return Reply(body=json.dumps({"csrfToken": token}))
        if request.path in pages:
            return GUARDED_SHELL.format(token) + f'<script src="{other_port.url("/x.js")}"></script>'
        if request.headers["X-Tokens"] != f"{token} {token} {token}":
            return Reply(419, body=f"<p>Page expired: {request.headers['X-Tokens']}</p>")
        return f"{pages[request.path.removeprefix('/api')]}<p>{token} {private.session}</p>"

    server = serve(private := Private(route))
    first = command(crawl, "crawl", site_file(crawl, server, keys='render = "auto"'), "-L", "DEBUG")
    assert 419 not in [request.status for request in server.requests], server.requests[-1].headers
    assert "3 euros" in rows(crawl, server)["/a"].text
    assert {request.headers["Cookie"] for request in other_port.requests} == {None}

    pages["/a"] = article("Tea costs 4 euros")
    second = command(crawl, "refresh", crawl.folder)
    with open_crawl(crawl.folder) as results:
        assert [change.url for change in results.changes()] == [server.url("/a")]
    kept = all_bytes(crawl.folder) + (first.output + second.output).encode()
    assert [secret for secret in private.secrets if secret.encode() in kept] == []


def test_a_worker_doubts_an_application_whose_data_has_a_bad_night(serve, crawl, redis_server):
    paths = [f"/{letter}" for letter in "abc"]
    good = {"/": article("Home", *paths)} | {path: article(f"Page {path}") for path in paths}
    server, hook = serve(app := App(good)), serve({"/": ""})
    settings = shared(redis_server(), CRAWL_RENDER="auto", CRAWL_MAX_WAIT=0, CRAWL_WEBHOOK=hook.url())
    assert crawl(server.url(), **settings).status == 0
    before = {path: row.text for path, row in rows(crawl, server).items()}

    app.pages = dict.fromkeys(good, "<h1>Wartung</h1><p>Wir sind bald zurück.</p>")
    run = crawl(CRAWL_MODE="refresh", **settings)
    assert (run.status, run.items, hook.requests) == (3, [], []), run
    assert {path: row.text for path, row in rows(crawl, server).items()} == before


def test_a_pruned_watch_keeps_each_rendering_with_its_response(serve, crawl):
    app, hook = App({"/": article("Tea") + "<p>It costs 3 euros.</p>"}), serve({"/": ""})
    server = serve(app)
    assert crawl(server.url(), CRAWL_RENDER="auto").status == 0
    app.pages["/"] = article("Tea") + "<p>It costs 5 euros.</p>"
    watch = {"CRAWL_MODE": "watch", "CRAWL_WATCH_RATE": "5/s", "CRAWL_KEEP": 1, "CRAWL_WEBHOOK": hook.url()}
    run = crawl.start(CRAWL_RENDER="auto", **watch)
    run.wait_until(lambda: hook.requests).signal(signal.SIGINT).wait()
    assert b"+It costs 5 euros." in hook.requests[0].body
    command(crawl, "folder", "prune", crawl.folder, "--keep", "1", "--yes")
    assert b"3 euros" not in all_bytes(crawl.folder)
    with open_crawl(crawl.folder) as results:
        assert "5 euros" in results.page(server.url()).text
        assert "app.js" in results.page(server.url(), rendered=False).text
    check(crawl.folder)
