"""CRAWL_MODE=retry fetches again what has failed, and nothing else."""

import shlex
from collections import Counter

from scrapy import Request

from crawlproject import open_crawl
from tests.adoption.script import ADDON, QUEUE, asked, job, together
from tests.adoption.spiders import Base, Lambdas, Login, path
from tests.revisit.sites import Site, news, product, since
from tests.support.server import DROP, Reply, page, redirect
from tests.workers.fleet import failed_with, shared

RETRY = {"CRAWL_MODE": "retry", "RETRY_TIMES": 0}


def hinted(crawl, run, title):
    """Run the command that a summary's line gives."""
    (line,) = (line for line in run.output.splitlines() if line.startswith(f"  {title}  "))
    return crawl.scrapy(*shlex.split(line.partition(" scrapy ")[2]))


def paths(server, start):
    return sorted(path for path, _ in since(server, start))


def test_a_retry_takes_only_the_chosen_failures_and_leaves_the_crawl_as_it_was(serve, crawl):
    failures = {"/a/403": Reply(403), "/a/404": None, "/a/500": Reply(500), "/a/dropped": DROP, "/a/501": Reply(501)}
    site = Site.of({"/a/fine": product("/a/fine"), **failures, "/b/500": Reply(500), "/outside": product("/outside")})
    server, allow = serve(site), r"/[ab]/"
    first = crawl(server.url(), CRAWL_ALLOW=allow, RETRY_TIMES=0)

    site.pages |= {
        "/a/403": product("/a/403", "/b/new", "/outside/too"),
        "/a/500": redirect("/b/target", 301),
        "/a/dropped": product("/a/dropped"),
        **{name: product(name) for name in ("/b/new", "/b/target", "/b/500")},
    }
    start = len(server.requests)
    run = crawl(server.url(), **RETRY, CRAWL_ALLOW="/a/")
    assert paths(server, start) == sorted([*failures, "/b/target"]), run
    assert news(run, server) == dict.fromkeys(["/a/403", "/a/dropped", "/b/target"], "new")
    assert run.status == 0 and "WARNING" not in run.output, run
    for words in (
        f"Retrying the failed pages of {crawl.folder} (run 2, 5 to retry)",
        "only URLs that match /a/",
        "Finished: nothing is left to retry.",
        "Retried  5 URLs: 3 recovered, 2 did not",
        "Left     0 to retry, and 1 queued for the next run",
    ):
        assert words in run.output, run
    with open_crawl(crawl.folder) as results:
        found = [results.url(server.url(name)) for name in ("/b/new", "/b/500", "/outside", "/outside/too")]
        assert [url.state for url in found] == ["queued", "failed", "skipped", "skipped"]

    start = len(server.requests)
    assert "1 recovered, 2 did not" in hinted(crawl, first, "Retry").output
    assert paths(server, start) == ["/a/404", "/a/501", "/b/500"]

    start = len(server.requests)
    run = hinted(crawl, run, "Go on")
    assert paths(server, start) == ["/b/new"] and "WARNING" not in run.output, run


def test_a_retry_keeps_its_budget_through_a_kill_and_the_next_takes_the_rest_first(serve, crawl):
    site = Site.of({f"/{number}": None for number in range(20)})
    server = serve(site)
    crawl(server.url(), CRAWL_MAX_PAGES=17)
    failed, start = set(server.pages) - {"/"}, len(server.requests)

    def done():
        with open_crawl(crawl.folder) as results:
            return {url.url.removeprefix(server.url("")) for url in results.urls() if url.status == 403}

    site.pages |= dict.fromkeys(failed, lambda request: Reply(403, delay=60 * (len(since(server, start)) > 4)))
    run = crawl.start(**RETRY, CRAWL_MAX_PAGES=10, CONCURRENT_REQUESTS=1)
    run.wait_until(lambda: len(done()) >= 3).kill()
    site.pages |= dict.fromkeys(failed, Reply(403))
    before, start = done(), len(server.requests)
    run = crawl(**RETRY, CRAWL_MAX_PAGES=10)
    assert "Resuming the retry of" in run.output and "the page budget is reached" in run.output, run
    assert len(done()) == 10 and paths(server, start) == sorted(done() - before)

    crawl(**RETRY, CRAWL_MAX_PAGES=6)
    assert done() == failed


def test_a_retry_is_refused_where_nothing_can_have_failed(crawl, redis_server):
    runs = {
        "needs CRAWL_DIR": crawl.start(**RETRY, CRAWL_DIR=None),
        "holds no crawl": crawl.start("http://a.test/", **RETRY, CRAWL_DIR="typo"),
        "has no crawl called 'web'": crawl.start("http://a.test/", **RETRY, **shared(redis_server())),
    }
    for message, run in runs.items():
        assert failed_with(run, message) and not run.refused, run
    assert not list(crawl.cwd.iterdir())
    assert "keeps no record of failed pages" in crawl(spider=Base, **RETRY, **QUEUE, JOBDIR="job").output


class Orders(Base):
    def parse(self, response):
        yield {"path": path(response)}
        yield from response.follow_all(css="a")
        if path(response) == "/":
            yield from (Request(f"{self.base}{name}", method="POST") for name in ("/order", "/unknown"))


def test_other_spiders_retry_their_gets_after_logging_in_again(serve, crawl, tmp_path):
    site = Site.of({"/fine": "fine", "/500": Reply(500), "/404": None, "/old": redirect("/behind"), "/moving": None})
    site.pages |= {"/order": Reply(500), "/behind": Reply(403)}
    club = Site.of({"/private": Reply(503)})

    def members(request):
        if request.path != "/login":
            return club(request) if request.headers["Cookie"] else Reply(401)
        return Reply(headers={"Set-Cookie": "in=1"}, body=page("/private")) if request.method == "POST" else "form"

    server, login = serve(site), serve(members)
    crawl.hosts |= {"orders.test": "127.0.0.1", "lambdas.test": "127.0.0.1"}
    spiders = {Orders: server.url("", "orders.test"), Lambdas: server.url("", "lambdas.test"), Login: login.url()}

    def run(**settings):
        jobs = {
            one: job(one, base, ADDON, CRAWL_DIR=tmp_path / one.__name__, **settings) for one, base in spiders.items()
        }
        outcomes, log = together(crawl, jobs)
        assert {one.reason for one in outcomes.values()} == {"finished"}, log
        return {one: sorted(item.get("path") or item["text"] for item in outcomes[one].items) for one in spiders}

    run(RETRY_TIMES=0)
    site.pages |= {"/500": page("/new"), "/behind": "back", "/moving": redirect("/moved"), "/moved": "here"}
    club.pages["/private"] = "secret"
    server.requests.clear()
    seen = run(**RETRY)

    assert (seen[Orders], seen[Login]) == (["/500", "/behind", "/moved"], ["secret"])
    assert Counter(asked(server, "orders.test")) == Counter(["/500", "/404", "/old", "/behind", "/moving", "/moved"])
    assert "/500" in seen[Lambdas] and not {"/fine", "/new"} & set(asked(server, "lambdas.test"))
