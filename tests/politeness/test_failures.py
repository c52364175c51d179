"""A site's faults cost no page, and a page's faults don't stop its site."""

import threading

import pytest

from strategies.politeness import backoff, tries_in_time
from tests.politeness.sites import SLACK, Web, chain, outage, pages_of, robots, statuses, wide
from tests.politeness.spiders import Follow
from tests.support import DROP, Reply, page

FAULTS = {"e500": Reply(500), "e503": Reply(503), "drops": DROP}


def refuse_for(server, routes, seconds):
    def begin(request):
        server.routes = routes
        server.stop()
        timer.start()
        return DROP

    timer = threading.Timer(seconds, server.start)
    server.routes = routes | {"/2": begin}
    return timer


@pytest.mark.parametrize(
    "project",
    [{}, {"spider": Follow, "addon": True, "CONCURRENT_REQUESTS_PER_DOMAIN": 4, "TWISTED_REACTOR_ENABLED": False}],
    ids=["ours", "add-on"],
)
@pytest.mark.slow
def test_an_outage_longer_than_the_retries_costs_no_page(crawl, serve, project):
    shapes = {"chain": chain(20), "wide": wide(20)}
    sites = {
        f"{shape}-{fault}-{robots_too}".lower(): outage(routes | robots(), reply, 5, robots_too=robots_too)
        for shape, routes in shapes.items()
        for fault, reply in FAULTS.items()
        for robots_too in (True, False)
    }
    if not project:
        sites["from-the-start"] = outage(wide(20) | robots(), Reply(500), 5, start="/", robots_too=False)
    web = Web(serve, **sites, **{f"{shape}-refuses": {} for shape in shapes})
    timers = [refuse_for(web[f"{shape}-refuses"], routes, 5) for shape, routes in shapes.items()]
    run = crawl(*web.seeds, RETRY_TIMES=1, ROBOTSTXT_OBEY=True, **project)
    for timer in timers:
        timer.cancel()
    assert run.status == 0, run
    assert web.fetched(run) == dict.fromkeys(web, pages_of(wide(20)))
    for name, server in web.items():
        # With several connections, other pages go on failing until the first probe is answered.
        assert sum(request.status not in (200, 404) for request in server.requests) <= (60 if project else 8), name


@pytest.mark.slow
def test_back_off_doubles_and_ends_with_the_outage(crawl, serve):
    routes = wide(30)
    server = serve(lambda request: Reply(503) if 2 < len(server.requests) <= 8 else routes.get(request.path))
    run = crawl(server.url(), RETRY_TIMES=1)
    assert run.status == 0, run
    assert len([item for item in run.items if item["status"] == 200]) == 31
    pauses = sorted(server.gaps())[::-1]
    assert all(pause >= least - SLACK for pause, least in zip(pauses, (4, 2, 1), strict=False))
    assert pauses[10] < 1, "most pages came at full speed"


@pytest.mark.slow
def test_pages_that_always_fail_are_given_up_and_a_later_run_tries_them(crawl, serve):
    ten = [f"/{number}" for number in range(1, 11)]
    bad = {
        "one": {"/3": Reply(500)},
        "ten": dict.fromkeys(ten, Reply(503)),
        "drops": dict.fromkeys(ten, DROP),
        "hangs": dict.fromkeys(ten[:2], Reply(delay=600)),
        "last": {"/12": Reply(500)},
    }
    good = {name: chain(12) if name == "last" else wide(12) for name in bad}
    web = Web(serve, **{name: good[name] | bad[name] for name in bad})
    settings = {"RETRY_TIMES": 2, "DOWNLOAD_TIMEOUT": 2, "CRAWL_STRATEGY": "bfs"}
    settings["DOWNLOAD_DELAY"] = 0.01  # with no gap to keep, the HTTP client itself repeats a dropped request
    run = crawl(*web.seeds, **settings)
    assert run.status == 0, run
    assert web.fetched(run) == {name: sorted(set(good[name]) - set(bad[name])) for name in bad}
    known = statuses(crawl)
    for name, why in {"one": "HTTP 500", "ten": "HTTP 503", "drops": "Connection", "hangs": "Timeout"}.items():
        for path in bad[name]:
            assert (known[web.url(name, path)].state, web[name].paths.count(path)) == ("failed", 3)
            assert why in known[web.url(name, path)].detail
    first, second, third = (request for request in web["one"].requests if request.path == "/3")
    assert second.arrived - first.finished >= 2 and third.arrived - second.finished >= 6
    assert web["one"].paths.count("/") == 1, "other pages have shown that the site works"

    for name, server in web.items():
        server.routes = good[name]
    assert web.fetched(crawl(*web.seeds, **settings)) == {name: sorted(bad[name]) for name in bad}


def test_a_site_that_has_never_worked_keeps_its_urls(crawl, serve):
    server = serve({"/": Reply(500)})
    run = crawl(server.url(), RETRY_TIMES=1, CRAWL_MAX_WAIT=3)
    assert run.status == 3, run
    assert "it answers HTTP 500" in run.output
    assert statuses(crawl)[server.url()].state == "queued"


@pytest.mark.parametrize("settings", [{}, {"ROBOTSTXT_OBEY": False, "TWISTED_REACTOR_ENABLED": False}])
def test_an_untrusted_certificate_is_named_and_not_waited_for(crawl, serve, settings):
    trusted, unknown = serve({"/": page()}, tls=["good.test"]), serve({"/": page()}, tls=["unknown.test"])
    crawl.trust(trusted)
    seeds = [trusted.url(name="good.test"), trusted.url(name="misnamed.test"), unknown.url(name="unknown.test")]
    run = crawl(*seeds, timeout=60, **settings)
    assert run.status == 3, run
    assert run.output.count("certificate is not trusted") == 2, run
    assert [item["url"] for item in run.items] == seeds[:1]
    assert unknown.requests == []


@pytest.mark.parametrize("obey", [True, False])
def test_another_project_gets_its_errbacks(crawl, serve, obey):
    web = Web(serve, refuses={}, broken={"/": Reply(500)}, partly=wide(2) | {"/2": Reply(500)})
    web["refuses"].stop()
    crawl.hosts["nowhere.test"] = None
    run = crawl(*web.seeds, "http://nowhere.test/", spider=Follow, addon=True, ROBOTSTXT_OBEY=obey, RETRY_TIMES=1)
    assert {item["url"]: item["error"] for item in run.items if "error" in item} == {
        "http://nowhere.test/": "CannotResolveHostError",
        web.url("refuses"): "DownloadConnectionRefusedError",
        web.url("broken"): "HttpError",
        web.url("partly", "/2"): "HttpError",
    }, run
    assert web["partly"].paths.count("/2") == 2


def test_the_schedule_of_retries_and_pauses():
    assert [backoff(failures) for failures in (0, 1, 2, 3, 11, 10**6)] == [0, 1, 2, 4, 600, 600]
    assert tries_in_time(3, failures=1, elapsed=0.1, took=0.1) == 3
    assert tries_in_time(3, failures=1, elapsed=25, took=25) == 1
    assert tries_in_time(2, failures=2, elapsed=53, took=25) == 0
    assert tries_in_time(100, failures=1, elapsed=0, took=0) == 4
