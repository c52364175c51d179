"""A site file and its login together with checks, rebuilds, other projects and older folders."""

import json
import shutil

from scrapy import Request, Spider

from crawlproject import open_crawl
from tests.compatibility import stored
from tests.crawls.test_folder import content
from tests.documents.files import pdf, text
from tests.retention.folders import all_bytes, check
from tests.revisit.sites import Site, product, reported
from tests.support.server import Reply, page, prose
from tests.together.support import PASSWORD, Chunks, Private, command, posted, site_file


def test_a_check_takes_the_file_of_a_nightly_crawl_and_leaves_its_folder_alone(serve, crawl):
    hook, outside = serve({"/": ""}), serve({"/there": page()}, host="127.0.0.2")
    links = ["/a", "/a#nowhere", "/dead", "/drafts/dead", "/logout", outside.url("/there"), outside.url("/gone")]
    site = Site.of({"/a": product("/a"), "/links": page(*links, text=prose(1))})
    server = serve(Private(site))
    nightly = f"CRAWL_KEEP = 1\nCRAWL_WEBHOOK = '{hook.url()}'\nCRAWL_WATCH_RATE = '1/min'\nCRAWL_ASSETS = false"
    nightly += "\nCRAWL_STRATEGY = 'opic'\nCRAWL_ALLOW_NETWORKS = '127.0.0.2'"
    file = site_file(crawl, server, top=nightly, keys="deny = '/drafts/'\nignore = '.clock'\nmax_pages = 50")
    command(crawl, "crawl", file)
    before = content(crawl.folder)

    for _ in ("in a new folder", "starting over"):
        command(crawl, "check", file, "--dir", "checked", status=4)
    broken = command(crawl, "broken", "checked", "--all", "--format", "jsonl").stdout.splitlines()
    expected = [server.url("/a#nowhere"), server.url("/dead"), outside.url("/gone")]
    assert sorted(row["url"] for row in map(json.loads, broken) if row["verdict"] == "broken") == sorted(expected)
    assert not {"/logout", "/drafts/dead"} & set(server.paths)
    assert {request.headers["Cookie"] for request in outside.requests} == {None}

    asked = len(server.requests)
    assert "Choose another" in command(crawl, "check", file, "--dir", crawl.folder, status=1).output
    assert "'check'" in command(crawl, "refresh", "checked", status=1).output
    assert (len(server.requests), hook.requests, content(crawl.folder)) == (asked, [], before)


def test_a_rebuild_keeps_to_the_login_the_orders_and_the_erased_pages(serve, crawl):
    manual = Reply(headers={"Content-Type": "application/pdf"}, body=pdf(text("Steep it for three minutes.")))
    site = Site.of({path: product(path) for path in ("/a", "/denied", "/erased")} | {"/manual.pdf": manual})
    site.pages["/"] += page("/logout", ("/x", "Log out"))
    server = serve(private := Private(site))
    command(crawl, "crawl", site_file(crawl, server))
    command(crawl, "steer", crawl.folder, "deny", "/denied", status=3)
    command(crawl, "crawl", crawl.folder)
    command(crawl, "folder", "erase", crawl.folder, server.url("/erased"), "--yes")

    def exported():
        with open_crawl(crawl.folder) as results:
            return {one.url.removeprefix(server.url("")): one.text for one in results.pages()}

    before = exported()
    assert set(before) == {"/", "/a", "/manual.pdf"} and "three minutes" in before["/manual.pdf"]
    command(crawl, "folder", "rebuild", crawl.folder, "--force")
    assert exported() == before
    server.requests.clear()
    command(crawl, "refresh", crawl.folder)
    assert set(server.pages) == {"/login", *before}
    assert (reported(crawl, server), exported()) == ({}, before)
    assert [secret for secret in private.secrets if secret.encode() in all_bytes(crawl.folder)] == []


class Prices(Spider):
    async def start(self):
        yield Request(self.seeds)

    def parse(self, response):
        yield {"url": response.url, "price": response.css("p::text").re_first(r"\$(.*)")}
        yield from response.follow_all(css="a")


def test_another_project_logs_in_posts_its_changes_prunes_and_erases(serve, crawl):
    site, hook = Site(4), serve({"/": ""})
    server = serve(Private(site))
    login = {"url": server.url("/login"), "fields": {"user": "ann", "pw": PASSWORD}}
    project = {
        "CRAWL_SITES": [{"seeds": [server.url()], "login": login}],
        "ITEM_PIPELINES": {"crawlproject.pipelines.PagePipeline": 900},
        "CRAWL_WEBHOOK": hook.url(),
        "CRAWL_KEEP": 1,
    }
    crawl.env["XDG_CACHE_HOME"] = str(crawl.cwd)
    assert len(crawl(server.url(), spider=Prices, addon=True, **project).items) == 4, crawl.runs
    command(crawl, "folder", "erase", crawl.folder, server.url("/p3"), "--yes")
    site.pages |= {path: product(path, price="5.00") for path in site.paths}
    server.requests.clear()
    run = crawl(server.url(), spider=Prices, addon=True, CRAWL_MODE="refresh", **project)
    assert (run.status, [item["price"] for item in run.items]) == (0, ["5.00"] * 2), run
    assert sorted(posted(hook, server)) == [("/p1", "changed"), ("/p2", "changed")]
    assert "/p3" not in server.paths and b"19.99" not in all_bytes(crawl.folder)
    check(crawl.folder)


def test_a_folder_of_the_last_release_takes_a_site_file_an_order_a_webhook_and_a_prune(serve, crawl):
    shutil.copytree(stored.HERE / "folder-1", crawl.folder)
    with open_crawl(crawl.folder) as results:
        index = Chunks().update(results)
    command(crawl, "steer", crawl.folder, "deny", "blog.*/[0-9]", status=3)
    server, hook = serve(stored.proxy(stored.web(price=5))), serve({"/": ""})
    crawl.env |= {"http_proxy": server.url(""), "no_proxy": "127.0.0.1"}
    (crawl.cwd / "crawl.toml").write_text(
        f"[settings]\nDOWNLOAD_DELAY = 0\nCRAWL_KEEP = 1\nCRAWL_WEBHOOK = '{hook.url()}'\n"
        f"[[site]]\nseeds = '{stored.HOME}/'\nheaders = {{ X-Key = 'k8f3a9d2c1b7e4' }}\n"
    )
    command(crawl, "refresh", "crawl.toml", "--dir", crawl.folder)
    assert posted(hook, server) == [(f"{stored.HOME}/price", "changed")]
    assert {request.host for request in server.requests if request.headers["X-Key"]} == {"www.stored.test"}
    with open_crawl(crawl.folder) as results:
        assert index.update(results).texts == Chunks().update(results).texts
    kept = " ".join(index.texts.values())
    assert "5 euros" in kept and "Notes on" not in kept and b"3 euros" not in all_bytes(crawl.folder)
    check(crawl.folder)
