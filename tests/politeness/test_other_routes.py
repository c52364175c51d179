"""Requests that bypass the scheduler, and requests through a pool of proxies."""

from urllib.parse import urlsplit

import pytest

from tests.politeness.sites import SLACK, Web, at_first, chain, gaps_after, pages_of, robots, wait, wide
from tests.politeness.spiders import Downloads, Files, Follow, Proxied
from tests.support import Reply, page

POLITE = {"addon": True, "ROBOTSTXT_OBEY": True, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}


def gallery(urls, *links):
    return page(*links, text="".join(f'<img src="{url}">' for url in urls))


@pytest.fixture
def files(tmp_path):
    pipeline = {"scrapy.pipelines.files.FilesPipeline": 1}
    return POLITE | {"spider": Files, "ITEM_PIPELINES": pipeline, "FILES_STORE": tmp_path / "files"}


@pytest.mark.parametrize("way", ["pipeline", "download_async"])
def test_downloads_keep_gaps_pauses_and_robots_txt(crawl, serve, files, way):
    rules = robots("Crawl-delay: 0.3", "Disallow: /3")["/robots.txt"]
    media = serve(wide(5) | {"/robots.txt": at_first(1, Reply(503), rules), "/2": at_first(1, wait(1), "file")})
    home = serve({"/": gallery(media.url(f"/{number}", "media.test") for number in range(1, 6))})
    run = crawl(home.url(), **(files if way == "pipeline" else POLITE | {"spider": Downloads}))
    assert run.status == 0, run
    assert media.paths[:2] == ["/robots.txt"] * 2
    assert sorted(media.paths[2:]) == ["/1", "/2", "/2", "/4", "/5"]
    assert min(media.gaps()[1:]) >= 0.3 - SLACK
    assert gaps_after(media, 429)[0] >= 1 - SLACK


def test_waiting_downloads_hold_up_neither_other_hosts_nor_ctrl_c(crawl, serve, files):
    web = Web(serve, home=chain(30), media=wide(200) | robots("Crawl-delay: 1"), paused={"/1": wait(100)})
    images = [web.url("media", f"/{number}") for number in range(1, 201)] + [web.url("paused", "/1")]
    web["home"].routes["/"] = gallery(images, "/1")
    run = crawl.start(web.url("home"), CONCURRENT_REQUESTS=4, **files)
    run.wait_until(lambda: "/30" in web["home"].paths and web["media"].pages, timeout=60)
    run.signal().wait(30)
    assert min(web["media"].gaps()) >= 1 - SLACK

    # The page whose files were cut short is not done.
    web["home"].routes["/"] = page()
    crawl(web.url("home"), **files)
    assert web["home"].paths.count("/") == 2


def proxy(routes, refusals=0, seconds=0):
    """It answers for the site itself. Its first answers to numbered pages are 429."""
    refuse = at_first(refusals, wait(seconds), None)

    def route(request):
        path = urlsplit(request.path).path
        return (path[1:].isdigit() and refuse(request)) or routes.get(path)

    return route


BY_MIDDLEWARE = {"spider": Follow, "DOWNLOADER_MIDDLEWARES": {"tests.politeness.spiders.Pool": 350}}


@pytest.mark.parametrize("pool", [{"spider": Proxied}, BY_MIDDLEWARE], ids=["spider", "middleware"])
@pytest.mark.slow
def test_each_proxy_keeps_its_own_pace_and_pause(crawl, serve, pool):
    routes = wide(24)
    refusing, *others = proxies = [serve(proxy(routes, 1, 6)), serve(proxy(routes)), serve(proxy(routes))]
    addresses = [server.url("") for server in proxies]
    run = crawl("http://shop.test/", PROXIES=addresses, DOWNLOAD_DELAY=0.2, CONCURRENT_REQUESTS=4, **POLITE, **pool)
    assert sorted(urlsplit(item["url"]).path for item in run.items if item["status"] == 200) == pages_of(routes), run
    assert min(gap for server in proxies for gap in server.gaps()) >= 0.2 - SLACK
    refused = next(request.finished for request in refusing.requests if request.status == 429)
    assert not [request for request in refusing.requests if refused < request.arrived < refused + 6 - SLACK]
    for server in others:
        assert sum(refused < request.arrived < refused + 6 for request in server.requests) >= 5


def test_a_middleware_gets_round_a_proxy_that_is_paused_for_long(crawl, serve):
    proxies = [serve(proxy(wide(20), 1, 3600)), serve(proxy(wide(20)))]
    run = crawl("http://shop.test/", PROXIES=[server.url("") for server in proxies], **POLITE, **BY_MIDDLEWARE)
    assert len([item for item in run.items if item["status"] == 200]) == 21, run
    assert proxies[0].requests[-1].status == 429
