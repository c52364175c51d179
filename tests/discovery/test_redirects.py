"""Redirects and cookies, followed as a browser would and never for ever."""

from itertools import count

from tests.discovery.support import known, ok
from tests.support.server import Reply, page, redirect


def with_cookie(to, cookie):
    return Reply(302, {"Location": to, "Set-Cookie": f"{cookie}; Path=/"})


def needs(cookie, otherwise):
    return lambda request: page(title="Inside") if cookie in request.headers.get("Cookie", "") else otherwise


def test_sessions_start_and_loops_are_reported(serve, crawl):
    inside, serial = page(title="Inside"), count()
    sessions = {
        "/self": needs("self=1", with_cookie("/self", "self=1")),
        "/gated": needs("gate=1", redirect("/gate")),
        "/session": redirect("/session;jsessionid=A1"),
        "/tracked": redirect("/tracked?utm_source=home"),
        "/both": needs("both=1", redirect("/both?PHPSESSID=7")),
    }
    loops = {
        "/loop": redirect("/loop"),
        "/ping": redirect("/pong"),
        "/greedy": lambda request: with_cookie("/greedy", f"n={next(serial)}"),
        "/spin": redirect("/spin;jsessionid=1"),
    }
    helpers = {
        "/gate": with_cookie("/gated", "gate=1"),
        "/session;jsessionid=A1": inside,
        "/tracked?utm_source=home": inside,
        "/both?PHPSESSID=7": with_cookie("/both", "both=1"),
        "/pong": redirect("/ping"),
        "/spin;jsessionid=1": redirect("/spin;jsessionid=1"),
        "/ftp": redirect("ftp://a.test/file"),
        "/file": redirect("file:///no/such/file"),
        "/nowhere": Reply(302),
    }
    chains = {f"/long{n}": redirect(f"/long{n + 1}") for n in range(40)}
    chains |= {f"/fine{n}": redirect(f"/fine{n + 1}") for n in range(20)} | {"/fine20": inside}
    home = page(*sessions, *loops, "/ftp", "/file", "/nowhere", "/long0", "/fine0")
    server = serve({"/": home} | sessions | loops | helpers | chains)
    run = ok(crawl(server.url("/", "a.test")))

    def path(url):
        return url.removeprefix(server.url("", "a.test"))

    assert sorted(path(item["url"]) for item in run.items if item["title"] == "Inside") == sorted(
        [*sessions, "/fine20"]
    )
    rows = {path(url): row for url, row in known(run).items()}
    assert {name: row.detail for name, row in rows.items() if row.reason == "bad redirect"} == {
        **dict.fromkeys(["/loop", "/pong", "/greedy", "/spin"], "redirect loop"),
        "/long20": "more than 20 redirects",
        "/ftp": "redirect to ftp://a.test/file, which is not a web address",
        "/file": "redirect to file:///no/such/file, which is not a web address",
    }
    assert (rows["/nowhere"].state, rows["/nowhere"].status) == ("done", 302)
    assert max(map(server.pages.count, server.pages)) <= 3


def test_cookies_stay_with_their_site(serve, crawl):
    home = Reply(headers={"Set-Cookie": "id=1"}, body=page("/next"))
    first = serve({"/": home})
    second = serve({})
    first.routes["/next"] = page(second.url("/", "b.test"))
    ok(crawl(first.url("/", "a.test"), CRAWL_SCOPE="any"))
    assert first.requests[-1].headers["Cookie"] == "id=1"
    assert [request.headers["Cookie"] for request in second.requests] == [None, None]
