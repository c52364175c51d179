"""Real errors get the kind that they have, from each download handler and whatever words their URLs hold."""

import errno
import gzip

import pytest
from scrapy import Request, Spider
from scrapy.exceptions import DownloadConnectionRefusedError, IgnoreRequest
from twisted.internet.error import NoRouteError

from crawlproject.download.faults import RobotsUnreachable, fault_of
from crawlproject.model import FaultKind
from tests.support.server import DROP, Reply, page, redirect

WORDS = [
    "/CertificateError",
    "/certificate-verify-failed",
    "/DOWNLOAD_MAXSIZE",
    "/max%20redirections%20reached",
    "/ConnectionRefused/CannotResolveHost/robots.txt",
]
HANDLERS = {
    "ours": {"DOWNLOAD_HANDLERS": dict.fromkeys(("http", "https"), "crawlproject.download.handler.DownloadHandler")},
    "Twisted": {},
    "no reactor": {"TWISTED_REACTOR_ENABLED": False},
}


class Classifier(Spider):
    async def start(self):
        for url in self.seeds.split(","):
            yield Request(url, meta={"download_timeout": 0.2 if "/slow" in url else 60}, errback=self.failed)

    def failed(self, failure):
        yield {"url": failure.request.url, "kind": fault_of(failure.value).kind.name}


class Picky:
    def process_request(self, request):
        if "/unwanted" in request.url:
            raise IgnoreRequest(f"not {request.url}")


@pytest.mark.parametrize("settings", HANDLERS.values(), ids=HANDLERS)
def test_the_kind_follows_the_error_and_not_the_url(crawl, serve, settings):
    replies = {
        "slow": Reply(delay=60),
        "dropped": DROP,
        "large": Reply(body=b"x" * 20_000),
        "inflating": Reply(headers={"Content-Encoding": "gzip"}, body=gzip.compress(b"x" * 200_000)),
    }
    web = serve(lambda request: replies.get(request.path.split("/")[1]) or redirect(f"{request.path}x"))
    trusted, unknown, closed = serve({"/": page()}, tls=True), serve({}, tls=True), serve({})
    closed.stop()
    crawl.trust(trusted)
    crawl.hosts["nowhere.test"] = None
    kinds = {
        web.url("/slow"): "TIMEOUT",
        web.url("/dropped"): "OTHER",
        web.url("/unwanted"): "OTHER",
        web.url("/large"): "TOO_LARGE",
        web.url("/inflating"): "TOO_LARGE",
        web.url("/loop"): "TOO_MANY_REDIRECTS",
        closed.url(""): "CONNECTION_REFUSED",
        "http://nowhere.test": "NO_SUCH_HOST",
        unknown.url(""): "BAD_CERTIFICATE",
        trusted.url("", name="misnamed.test"): "BAD_CERTIFICATE",
    }
    expected = {start + words: kind for start, kind in kinds.items() for words in WORDS}
    limits = {"RETRY_ENABLED": False, "REDIRECT_MAX_TIMES": 1, "DOWNLOAD_MAXSIZE": 10_000}
    own = {"DOWNLOAD_VERIFY_CERTIFICATES": True, "DOWNLOADER_MIDDLEWARES": {f"{__name__}.Picky": 1}}
    run = crawl(*expected, spider=Classifier, **limits, **own, **settings)
    assert {item["url"].rstrip("x"): item["kind"] for item in run.items} == expected, run


def test_errors_that_loopback_cannot_cause():
    wrapped = DownloadConnectionRefusedError()
    wrapped.__cause__ = OSError(errno.EHOSTUNREACH, "No route to host")
    wrapped.__cause__.__cause__ = wrapped
    assert fault_of(wrapped).kind == fault_of(NoRouteError()).kind == FaultKind.NO_CONNECTION
    assert fault_of(RobotsUnreachable("HTTP 500")) == (FaultKind.ROBOTS_UNREADABLE, "HTTP 500")


def test_a_timeout_on_a_url_that_names_an_error_does_not_block_its_site(crawl, serve):
    server = serve({"/": page("/CertificateError", "/a"), "/CertificateError": Reply(delay=60), "/a": page("/b")})
    run = crawl(server.url(), DOWNLOAD_TIMEOUT=1.5, RETRY_TIMES=0)
    assert "certificate is not trusted" not in run.output
    assert run.status == 0, run
    assert "/b" in server.pages
