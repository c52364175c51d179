"""A link's status follows from the kind of its error, whatever words its URL holds."""

from crawlproject.results.broken import VERDICTS, broken
from crawlproject.results.source import opened
from tests.support.server import Reply, page, redirect

PATHS = ["/gift-cards", "/gift-certificates", "/about/robots.txt", "/ConnectionRefused", "/CannotResolveHost"]


def test_a_timeout_is_broken_at_any_path(serve, crawl):
    routes = {"/": page(*PATHS, "/mail", "/bad"), "/mail": redirect("mailto:a@b.test"), "/bad": redirect("http://[x")}
    site = serve(routes | {path: Reply(delay=60) for path in PATHS})
    run = crawl(site.url("/"), spider="check", DOWNLOAD_TIMEOUT=1, RETRY_TIMES=0, CONCURRENT_REQUESTS_PER_DOMAIN=8)
    assert run.status == 4, run
    with opened([crawl.folder]) as source:
        rows = {row.url: row for row in broken(source.store, VERDICTS)}
    expected = dict.fromkeys([*PATHS, "/bad"], "broken") | {"/mail": "unverified"}
    assert {url: row.verdict for url, row in rows.items()} == {site.url(path): v for path, v in expected.items()}
    assert len({rows[site.url(path)].reason.replace(path, "") for path in PATHS}) == 1


def test_a_page_is_unverified_if_only_its_robots_txt_timed_out(serve, crawl):
    silent = serve(lambda request: Reply(delay=60))
    site = serve({"/": page(silent.url("/a", "blog.site.test"))})
    assert crawl(site.url("/", "www.site.test"), spider="check", DOWNLOAD_TIMEOUT=1).status == 0
    with opened([crawl.folder]) as source:
        assert [row.verdict for row in broken(source.store, VERDICTS)] == ["unverified"]
    assert set(silent.paths) == {"/robots.txt"}
