"""A site that gives one answer in place of its pages costs none of them."""

import shlex

import pytest
from scrapy import FormRequest

from crawlproject import open_crawl
from tests.adoption import spiders
from tests.detect.nights import FAULTS, Site, agrees, exported, in_frame
from tests.support import Reply, page
from tests.support.server import prose


def asked(server, crawl, *seeds, **settings):
    """Run a crawl. Return it, and the pages that it asked for."""
    server.requests.clear()
    return crawl(*seeds, **settings), server.pages


def changes(run):
    return {item["url"].split("/", 3)[3]: item["change"] for item in run.items}


@pytest.fixture
def crawled(serve, crawl):
    site = Site()
    server = serve(site)
    run, pages = asked(server, crawl, server.url())
    assert run.status == 0 and sorted(pages) == sorted(site.texts), run
    return site, server


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_night_changes_nothing_and_the_next_good_one_is_quiet(crawl, crawled, fault):
    site, server = crawled
    site.fail(fault)
    run, pages = asked(server, crawl, CRAWL_MODE="refresh")
    assert (run.status, run.items) == (3, []), run
    assert f"Doubted  {server.url('')}, since " in run.output and "every page " in run.output
    assert len(set(pages)) <= 7
    assert agrees(exported(crawl), site.expected(server))

    run, pages = asked(server, crawl, CRAWL_MODE="refresh")
    assert run.status == 3 and set(pages) <= {"/", "/login?next=%2F"}, run

    site.fail(None)
    run, pages = asked(server, crawl, CRAWL_MODE="refresh")
    assert (run.status, run.items) == (0, []), run
    assert sorted(pages) == sorted(["/", *site.texts])
    with open_crawl(crawl.folder) as results:
        assert list(results.changes(since=None, run=2)) == []
        assert site.texts["/"] in results.page(server.url()).text


@pytest.mark.parametrize(("fault", "connections"), [("404", 1), ("maintenance", 4), ("login", 4)])
def test_a_night_may_turn_bad_halfway(crawl, crawled, fault, connections):
    site, server = crawled
    site.fail(fault, after=5)
    run = crawl(CRAWL_MODE="refresh", CONCURRENT_REQUESTS_PER_DOMAIN=connections)
    assert (run.status, run.items) == (3, []), run
    assert agrees(exported(crawl), site.expected(server))


@pytest.mark.parametrize("fault", ["403", "captcha", "login", "maintenance", "denied"])
@pytest.mark.parametrize("spider", ["web", "other"])
def test_a_ban_on_a_first_crawl_keeps_the_rest_queued(serve, crawl, fault, spider):
    if spider == "other" and fault == "denied":
        fault = "empty"  # nobody reads another spider's pages for noindex
    site = Site(20)
    server = serve(site)
    options = {"args": ["-a", f"seeds={server.url()}"]}
    if spider == "other":
        options = {"spider": spiders.Base, "addon": True, "args": ["-a", f"base={server.url('')}"]}
        options |= {"ITEM_PIPELINES": {"crawlproject.pipelines.PagePipeline": 1}, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
    site.fail(fault, after=5)
    run, pages = asked(server, crawl, **options)
    assert "Incomplete" in run.output and run.status == (3 if spider == "web" else 0), run
    assert agrees(
        exported(crawl), {url: text for url, text in site.expected(server).items() if url in map(server.url, pages[:5])}
    )

    site.fail(None)
    run, later = asked(server, crawl, **options)
    assert "Finished" in run.output, run
    assert sorted(later) == sorted(["/", *(set(site.texts) - set(pages[:5]))])
    assert agrees(exported(crawl), site.expected(server))


def test_a_ban_is_taken_back_whole_with_many_connections(serve, crawl):
    site = Site(30)
    server = serve(site)
    site.fail("captcha", after=5)
    run = crawl(server.url(), CONCURRENT_REQUESTS_PER_DOMAIN=8)
    texts, expected = exported(crawl), site.expected(server)
    assert (run.status, len(texts)) == (3, 5) and agrees(texts, {url: expected[url] for url in texts}), run


class Member(spiders.Base):
    first = ("/login",)

    def parse(self, response):
        yield FormRequest(response.url, formdata={"password": "open sesame"}, callback=self.inside)

    def inside(self, response):
        yield from response.follow_all(css="a", callback=self.inside)


def test_a_spider_with_a_login_keeps_its_pages_and_logs_in_before_it_is_doubted_again(serve, crawl):
    site = Site()

    def route(request):
        if request.method == "POST":
            return Reply(302, {"Location": "/", "Set-Cookie": "session=0123456789abcdef"})
        is_public = request.path.startswith("/login")
        return FAULTS["login"](site, request.path) if is_public or "Cookie" not in request.headers else site(request)

    server = serve(route)
    options = {"spider": Member, "addon": True, "args": ["-a", f"base={server.url('')}"]}
    options["ITEM_PIPELINES"] = {"crawlproject.pipelines.PagePipeline": 1}
    crawl(**options)
    before = exported(crawl)
    assert before.keys() >= site.expected(server).keys()
    for fault, ending in (("login", "Incomplete"), (None, "Finished")):
        site.fail(fault)
        run = crawl(CRAWL_MODE="refresh", **options)
        assert ending in run.output and exported(crawl) == before, run


def test_a_watch_loses_no_page(crawl, crawled):
    site, server = crawled
    site.fail("404", after=2)
    run = crawl.start(CRAWL_MODE="watch", CRAWL_WATCH_RATE="20/s")
    run.wait_until(lambda: "is paused" in run.output or run.items).signal().wait()
    assert agrees(exported(crawl), site.expected(server))


def test_a_known_challenge_is_confirmed_at_once(serve, crawl):
    challenge = Reply(403, {"cf-mitigated": "challenge"}, "Just a moment")
    site = Site()
    server = serve(lambda request: site(request) if len(server.pages) <= 3 or "robots" in request.path else challenge)
    run = crawl(server.url())
    assert (run.status, len(server.pages), len(run.items)) == (3, 5, 3), run
    assert "bot challenge" in run.output


@pytest.mark.parametrize("deleted", [("/p2", "/p5", "/p8"), ("/p9", "/p10", "/p11")])
def test_a_few_deleted_pages_are_gone_at_no_extra_request(crawl, crawled, deleted):
    site, server = crawled
    paths = sorted(site.texts)
    for path in deleted:
        del site.texts[path]
    run, pages = asked(server, crawl, CRAWL_MODE="refresh")
    assert (run.status, sorted(pages)) == (0, paths), run
    assert changes(run) == {path[1:]: "gone" for path in deleted}


def test_a_deleted_section_is_gone(crawl, crawled):
    site, _ = crawled
    site.texts = {"/": site.texts["/"]}
    run = crawl(CRAWL_MODE="refresh")
    assert run.status == 0 and list(changes(run).values()) == ["gone"] * 11, run


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_redesign_is_reported(crawl, crawled, is_rewritten):
    site, server = crawled
    site.frame = lambda title, text: page(title=title, text=f"<p>Willkommen auf unserer ganz neuen Website</p>{text}")
    if is_rewritten:
        site.texts = {path: prose(f"new {path}") for path in site.texts}
    run, pages = asked(server, crawl, CRAWL_MODE="refresh")
    assert run.status == 0 and list(changes(run).values()) == ["changed"] * 12, run
    assert sorted(pages) == sorted([*site.texts] * 2)  # each change is confirmed


def test_a_staff_section_is_no_ban_and_costs_few_probes(serve, crawl):
    site = Site()
    site.links += [f"/staff/{n}" for n in range(40)]
    site.missing = lambda path: Reply(403)
    server = serve(site)
    run, pages = asked(server, crawl, server.url(), CRAWL_STRATEGY="bfs")
    assert run.status == 0 and len(run.items) == 52, run
    assert len(pages) <= 52 + 4
    run, pages = asked(server, crawl, CRAWL_MODE="refresh")
    assert (run.status, len(pages)) == (0, 52), run


def test_a_script_applications_shell_is_no_block(serve, crawl):
    shell = '<title>App</title><div id="root"></div><script src="/app.js"></script>'
    server = serve(lambda request: None if "robots" in request.path else shell)
    seeds = [server.url(f"/route/{n}") for n in range(12)]
    for settings in ({}, {"CRAWL_MODE": "refresh"}):
        run, pages = asked(server, crawl, *seeds, **settings)
        assert (run.status, len(pages)) == (0, 12), run


@pytest.mark.parametrize("by", ["the user", "time"])
def test_a_site_that_has_really_gone_is_accepted(crawl, crawled, by):
    site, _ = crawled
    site.fail("404")
    run = crawl(CRAWL_MODE="refresh")
    hint = shlex.split(run.output.partition("run once with -s ")[2].splitlines()[0])[0]
    run = crawl(CRAWL_MODE="refresh", CRAWL_ACCEPT_AFTER=hint.partition("=")[2] if by == "the user" else "1ms")
    assert run.status == 0 and "is now accepted" in run.output, run
    assert list(changes(run).values()) == ["gone"] * 12

    site.fail(None)
    assert list(changes(crawl(CRAWL_MODE="refresh")).values()) == ["new"] * 12
    site.fail("404")
    assert crawl(CRAWL_MODE="refresh").status == 3


def test_an_accepted_site_is_not_doubted_anew_for_its_login_page(crawl, crawled):
    site, _ = crawled
    site.fail("login")
    crawl(CRAWL_MODE="refresh")
    run = crawl(CRAWL_MODE="refresh", CRAWL_ACCEPT_AFTER="100ms")
    assert run.status == 0 and "is paused" not in run.output, run


def not_found(path):
    return in_frame("Nicht gefunden", f"<p>Leider gibt es {path} nicht.</p>")


def test_a_soft_404_counts_as_missing_in_a_refresh(crawl, crawled):
    site, server = crawled
    site.missing = not_found
    for path in ("/p2", "/p5", "/p8"):
        del site.texts[path]
    run, pages = asked(server, crawl, CRAWL_MODE="refresh")
    assert run.status == 0 and changes(run) == dict.fromkeys(("p2", "p5", "p8"), "gone"), run
    assert sum("no-such-page" in path for path in pages) == 1

    del site.texts["/p9"]
    run, pages = asked(server, crawl, CRAWL_MODE="refresh")
    assert (changes(run), len(pages)) == ({"p9": "gone"}, 12), run
    assert agrees(exported(crawl), site.expected(server))


@pytest.mark.parametrize("shows_home", [False, True])
def test_a_soft_404_is_broken_in_a_check(serve, crawl, shows_home):
    site = Site()
    site.links += ["/dead", "/deeper/dead.html"]
    site.missing = (lambda path: site.body("/")) if shows_home else not_found
    server = serve(site)
    run = crawl(server.url(), spider="check", CRAWL_CHECK_OFFSITE=False)
    assert sum("no-such-page" in path for path in server.pages) == 1
    assert (run.status, "Broken   2 links" in run.output) == ((0, False) if shows_home else (4, True)), run
