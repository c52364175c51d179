"""Which cookies reach later pages, by the server's record."""

from itertools import count

import pytest
from scrapy import FormRequest, Request, Spider

from crawlproject.spiders.web import WebSpider
from tests.discovery.support import ok
from tests.support.server import Reply, page, prose, redirect


def setting(cookie, *links):
    return Reply(headers={"Set-Cookie": f"{cookie}; Path=/"}, body=page(*links, text=prose(cookie)))


def hop(to, cookie):
    return Reply(302, {"Location": to, "Set-Cookie": f"{cookie}; Path=/"})


def gated(cookie, otherwise, inside):
    return lambda request: inside if cookie in cookies(request) else otherwise


def cookies(request):
    return set(filter(None, (request.headers["Cookie"] or "").split("; ")))


def sent(server):
    """The cookies of each path's last request."""
    return {request.path: cookies(request) for request in server.requests}


@pytest.mark.oldest
def test_a_followed_links_cookies_last_for_its_own_redirects(serve, crawl):
    routes = {
        "/robots.txt": gated("robot=1", hop("/robots.txt", "robot=1"), "User-agent: *\nDisallow: /no"),
        "/": hop("/home", "seed=1"),
        "/home": setting("currency=usd", "/?currency=eur", "/no"),
        "/?currency=eur": setting("currency=eur", "/language"),
        "/language": hop("/forget", "language=el"),
        "/forget": hop("/greek", "seed=; Max-Age=0"),
        "/greek": setting("seen=1", "/theme"),
        "/theme": hop("/members", "theme=dark"),
        "/members": gated("in=1", redirect("/gate"), setting("member=1", "/last")),
        "/gate": hop("/members", "in=1"),
        "/last": page(),
    }
    server = serve(routes)
    ok(crawl(server.url("/", "localhost")))
    found, kept = sent(server), {"robot=1", "seed=1", "currency=usd"}
    assert found.keys() == routes.keys()
    assert found["/language"] == found["/theme"] == kept
    assert found["/forget"] == kept | {"language=el"}
    assert found["/greek"] == kept - {"seed=1"} | {"language=el"}
    assert found["/members"] == kept | {"theme=dark", "in=1"}
    assert found["/last"] == kept | {"in=1", "member=1"}


class Stock(Spider):
    async def start(self):
        yield Request(self.seeds)

    def parse(self, response):
        yield from response.follow_all(css="a")


@pytest.mark.parametrize("options", [{"CRAWL_KEEP_COOKIES": True}, {"spider": Stock, "addon": True}])
def test_the_setting_and_other_spiders_keep_every_cookie(serve, crawl, options):
    server = serve({"/": page("/eur"), "/eur": setting("currency=eur", "/last"), "/last": page()})
    ok(crawl(server.url(), **options))
    assert sent(server)["/last"] == {"currency=eur"}


class Member(WebSpider):
    async def start(self):
        yield Request(self.seeds, cookies={"mine": "1"})

    def parse(self, response):
        if response.url.endswith("/form"):
            yield FormRequest(response.urljoin("/login"), formdata={"user": "me"}, callback=self.inside)
        elif response.url.endswith("/eur"):
            yield response.follow("/price.json", self.price)

    def inside(self, response):
        yield response.follow("/account")

    def price(self, response):
        yield response.follow("/last")


def test_a_login_from_a_followed_form_holds_while_its_token_is_renewed(serve, crawl):
    serial = count(1)

    def renewing(*links):
        return lambda request: setting(f"session=s{next(serial)}", *links)

    routes = {
        "/": page("/form"),
        "/form": setting("csrf=1"),
        "/login": gated("csrf=1", Reply(403), hop("/welcome", "session=s0")),
        "/welcome": setting("currency=usd"),
        "/account": page("/1"),
        "/1": renewing("/2"),
        "/2": renewing("/leave"),
        "/leave": setting("session=; Max-Age=0", "/eur"),
        "/eur": setting("currency=eur"),
        "/price.json": "{}",
        "/last": page(),
    }
    server = serve(routes)
    ok(crawl(server.url("/", "a.test"), spider=Member, addon=True))
    found, kept = sent(server), {"mine=1", "csrf=1"}
    assert found["/2"] == kept | {"currency=usd", "session=s1"}
    assert found["/price.json"] == kept | {"currency=eur", "session=s2"}
    assert found["/last"] == kept | {"currency=usd", "session=s2"}
