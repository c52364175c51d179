"""The address guard and seed credentials. 127.0.0.2 plays the address that links must not lead to."""

import base64
import gzip

import pytest

from crawlproject.frontier.scope import Scope, ScopeSettings
from tests.discovery.support import HANDLERS, known, ok, urlset
from tests.support.server import Reply, page, redirect


@pytest.mark.parametrize("handler", HANDLERS)
def test_nothing_leads_to_an_address_that_the_user_did_not_name(serve, crawl, handler):
    inner = serve({}, host="127.0.0.2")
    secure = serve({}, host="127.0.0.2", tls=["inner.test"])
    crawl.hosts = {"inner.test": "127.0.0.2"}
    crawl.trust(secure)

    def both(path):
        return [inner.url(f"{path}-literal"), inner.url(f"{path}-name", "inner.test")]

    spelled = [inner.url(f"/spelled-{n}", name) for n, name in enumerate(["2130706434", "0x7f.2", "127.2"])]
    bouncers = [serve({"/robots.txt": redirect(target)}) for target in both("/robots")]
    links = [*both("/link"), *spelled, secure.url("/tls", "inner.test"), "/r0", "/r1", "/last"]
    links += [server.url("/", f"bounce{n}.test") for n, server in enumerate(bouncers)]
    server = serve(
        {
            "/robots.txt": "".join(f"Sitemap: {url}\n" for url in ["/map.xml", *both("/sitemap")]),
            "/map.xml": urlset(*both("/listed")),
            "/": page(*links, text="".join(f'<img src="{url}">' for url in both("/asset"))),
            **{f"/r{n}": redirect(target) for n, target in enumerate(both("/redirect"))},
        }
    )
    settings = {"CRAWL_SCOPE": "any", "CRAWL_ASSETS": True, **HANDLERS[handler]}
    ok(crawl(server.url("/", "a.test"), CRAWL_MAX_PAGES=1, **settings))
    run = crawl(**settings)  # the seed's address is remembered

    assert inner.paths == secure.paths == []
    assert "/last" in server.pages
    refused = [url for url, row in known(run).items() if row.reason == "private address"]
    assert len(refused) == 5 * 2 + 3 + 1
    assert [server.paths for server in bouncers] == [["/robots.txt"]] * 2
    assert "robots.txt redirects, and 127.0.0.2 is not a public address" in run.output

    ok(crawl(CRAWL_ALLOW_NETWORKS="127.0.0.2/32", **settings))
    assert len(inner.pages) == 6 * 2 + 3
    assert secure.pages == ["/tls"]


@pytest.mark.oldest
def test_without_robots_txt_the_page_itself_is_refused(serve, crawl):
    inner = serve({}, host="127.0.0.2")
    crawl.hosts = {"inner.a.test": "127.0.0.2"}
    server = serve({"/": page(inner.url("/", "inner.a.test"))})
    run = ok(crawl(server.url("/", "a.test"), ROBOTSTXT_OBEY=False))
    assert inner.paths == []
    assert "CRAWL_ALLOW_NETWORKS" in known(run)[inner.url("/", "inner.a.test")].detail


@pytest.mark.parametrize("handler", HANDLERS)
def test_behind_a_proxy_literals_are_still_refused(serve, crawl, handler):
    # The proxy answers for every site by itself, and connects to nothing.
    beside, local = serve({}, host="127.0.0.2"), serve({})
    links = ["/1", beside.url(), local.url("/", "localhost"), "http://bounce.test/", beside.url("/", "proxy.test")]
    routes = {"http://a.test/": page(*links), "http://bounce.test/robots.txt": redirect(beside.url("/robots"))}
    proxy = serve(routes, host="127.0.0.2")
    crawl.hosts = {"proxy.test": "127.0.0.2"}
    crawl.env = {"http_proxy": f"http://me:hunter2@proxy.test:{proxy.port}", "no_proxy": "proxy.test"}
    run = crawl("http://a.test/", CRAWL_SCOPE="any", **HANDLERS[handler])

    assert set(proxy.paths) == {*routes, "http://a.test/robots.txt", "http://a.test/1"}
    assert beside.paths == local.paths == []
    assert all(request.headers["Proxy-Authorization"] for request in proxy.requests)
    assert_no_secret(run)


def test_a_seed_that_was_public_cannot_turn_inwards():
    scope = Scope(ScopeSettings(networks=[]))
    scope.add_seed("http://stranger.test/")
    assert scope.may_connect("stranger.test", "93.184.216.34")  # only judged: nothing connects
    assert not scope.may_connect("stranger.test", "127.0.0.2")


def assert_no_secret(run):
    files = [file for file in run.folder.rglob("*") if file.is_file()]
    texts = [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files]
    for text in [*texts, run.output.encode(), repr(run.items).encode()]:
        assert b"hunter2" not in text
        assert base64.b64encode(b"me:hunter2").rstrip(b"=") not in text


def test_a_seeds_credentials_reach_only_its_own_origin(serve, crawl):
    header = "Basic " + base64.b64encode(b"me:hunter2").decode()
    other, routes = serve({}), {"/1": page(), "/2": page()}
    server = serve(lambda r: routes.get(r.path) if r.headers["Authorization"] == header else Reply(401))
    routes["/"] = page("/1", "/2", "/away", other.url("/port", "a.test"), server.url("/sub", "sub.a.test"))
    routes["/away"] = redirect(other.url("/redirected", "b.a.test"))
    seed = server.url("/", "me:hunter2@a.test")
    runs = [ok(crawl(seed, LOG_LEVEL="DEBUG", CRAWL_MAX_PAGES=1))]
    runs.append(ok(crawl(seed, LOG_LEVEL="DEBUG", CONCURRENT_REQUESTS_PER_DOMAIN=4)))

    assert sorted(other.pages) == ["/port", "/redirected"]
    for request in server.requests + other.requests:
        assert request.headers["Authorization"] == (header if request.host == f"a.test:{server.port}" else None)
    for run in runs:
        assert_no_secret(run)
