"""Links as a browser reads them, and seed lists as people save them."""

import pytest

from tests.discovery.support import HANDLERS, Web, at, known, ok, typed
from tests.support.server import Reply, page


@pytest.mark.parametrize("handler", HANDLERS)
def test_urls_are_fetched_as_written_and_once(serve, crawl, handler):
    distinct = ["/A", "/a", "/a%26b", "/a&b", "/?a=1&a=2", "/?a=2&a=1", "/a%2Fb", "/a+b", "/a%2Bb", "//twice"]
    odd = ["/100%", "/%zz", "/%00", "/%FF", "/[x]", "/q?a[]=1|2{}^`\\", "/a;b=c", "/a?b?c", "/a:b@c"]
    same = ["HTTP://A.Test.:PORT/x/../b#x", "/b;jsessionid=1", "/b?utm_source=x", "\t/%62 ", "\\b"]
    names = ["http://Bücher.test:PORT/", at("xn--bcher-kva.test/"), at("under_score.test/"), at("-dash-.test/")]
    names += [at("i❤.test/"), at("faß.test/")]
    impossible = [at(f"{name}.test/") for name in ("a..b", "x" * 64, "{{host}}", "a,b", "*", "")] + ["http://a.test:0/"]
    malformed = ["http://[bad/", "http://a b.test/", "http://a.test:99999/"]
    links = [*(at(f"a.test{path}") for path in distinct + odd), *same, *names, *impossible, *malformed]
    web = Web(serve, {"a.test/": page(*links, "mailto:me@a.test", "javascript:go()", "ftp://a.test/")})
    run = ok(crawl(web.url("a.test/"), CRAWL_SCOPE="any", CRAWL_MAX_WAIT=1, **HANDLERS[handler]))

    hosts = ["xn--bcher-kva", "under_score", "-dash-", "xn--i-7iq", "xn--fa-hia"]
    expected = [f"a.test{path}" for path in ["/", "/b", *distinct, *odd]] + [f"{host}.test/" for host in hosts]
    assert sorted(web.fetched()) == sorted(expected)
    skipped = [row for row in known(run).values() if row.state != "done"]
    assert [(row.reason, row.found_on) for row in skipped] == [("malformed", web.url("a.test/"))] * 10


def test_every_kind_of_link_in_any_encoding(serve, crawl):
    def encoded(encoding, title, head=""):
        return f'<html><head>{head}<title>{title}</title></head><a href="/{title}?q={title}">'.encode(encoding)

    pages = {
        "/sjis": typed("text/html; charset=Shift_JIS", encoded("shift_jis", "日本")),
        "/russian": typed("text/html", encoded("cp1251", "мир", '<meta charset="windows-1251">')),
        "/wide": typed("text/html", encoded("utf-16", "λ")),
        "/latin": Reply(302, {"Location": b"/caf\xe9"}),
        "/frames": '<base href="/base/"><frameset><frame src="left"></frameset>',
        "/inline": '<base href="/base/"><iframe src="inner"></iframe>',
        "/map": '<map><area href="/area"></map><link rel="next" href="/next"><a rel="nofollow" href="/no">',
        "/refresh": Reply(headers={"Refresh": "5; url=/refreshed"}, body=page()),
        "/untyped": Reply(headers={"Content-Type": None}, body=page("/sniffed")),
        "/cut": typed("text/html", b'<a href="/before-cut">x</a><meta'),
        "/paper.pdf": typed("application/pdf", b'%PDF- <a href="/not-a-link">'),
    }
    server = serve({"/": page(*pages, "/film.mp4")} | pages)
    run = ok(crawl(server.url()))

    assert set(server.pages) - {"/", *pages} == {
        *("/%E6%97%A5%E6%9C%AC?q=%93%FA%96{", "/%D0%BC%D0%B8%D1%80?q=%EC%E8%F0", "/%CE%BB?q=%CE%BB", "/caf%E9"),
        *("/base/left", "/base/inner", "/area", "/next", "/refreshed", "/sniffed", "/before-cut"),
    }
    assert {"日本", "мир", "λ"} <= {item["title"] for item in run.items}
    rows = known(run)
    assert (rows[server.url("/no")].reason, rows[server.url("/film.mp4")].reason) == ("nofollow", "media file")


def test_a_seed_file_with_bad_lines(serve, crawl, tmp_path):
    server = serve({})
    rows = [
        "Name;Web site",
        f"One;{server.url('/1')}",
        "Two;ftp://me:hunter2@a.test/",
        "",
        f"Bare;a.test:{server.port}",
    ]
    rows += ["Long;http://" + "x" * 64 + ".test/", f'"Twice; really";{server.url("/1#top")}']
    file = tmp_path / "sites.csv"
    file.write_text("\r\n".join(rows), "utf-16", newline="")
    run = ok(crawl(file))

    assert sorted(server.pages) == ["/", "/1"]
    assert "line 3: only http and https" in run.output
    assert "line 6: malformed URL" in run.output
    assert "hunter2" not in run.output
