"""Budgets are exact, as the server counts."""

from collections import Counter

import pytest

from tests.support import Reply, page, redirect, site


def test_the_same_command_fetches_the_next_pages(serve, crawl):
    routes = site(450)
    server = serve(routes)
    for reactor, count, ending in [(True, 200, "is reached"), (False, 200, "is reached"), (True, 50, "Finished")]:
        before = len(server.pages)
        run = crawl(
            server.url(), CRAWL_MAX_PAGES=200, CONCURRENT_REQUESTS_PER_DOMAIN=16, TWISTED_REACTOR_ENABLED=reactor
        )
        assert (run.status, len(server.pages) - before) == (0, count), run
        assert sorted(item["url"] for item in run.items) == sorted(map(server.url, server.pages[before:]))
        assert ending in run.output
        assert f"Fetched  {count} pages" in run.output
    assert sorted(server.pages) == sorted(routes)


@pytest.mark.oldest
def test_redirects_retries_and_forbidden_pages_are_free(serve, crawl):
    tries = Counter()

    def flaky(request):
        tries[request.path] += 1
        return Reply(500) if tries[request.path] == 1 else page()

    routes = {"/robots.txt": "User-agent: *\nDisallow: /private"}
    links = ["/flaky"]
    for n in range(20):
        links += [f"/old/{n}", f"/private/{n}", f"/missing/{n}"]
        routes |= {f"/old/{n}": redirect(f"/older/{n}"), f"/older/{n}": redirect(f"/new/{n}"), f"/new/{n}": page()}
    server = serve(routes | {"/": page(*links), "/flaky": flaky})

    run = crawl(server.url(), CRAWL_MAX_PAGES=20, CRAWL_STRATEGY="bfs", CONCURRENT_REQUESTS_PER_DOMAIN=8)
    answered = [server.url(r.path) for r in server.requests if r.status in (200, 404) and r.path != "/robots.txt"]
    assert (run.status, len(answered)) == (0, 20), run
    assert sorted(item["url"] for item in run.items) == sorted(answered)
    assert tries == {"/flaky": 2}
    started = {path.rpartition("/")[2] for path in server.pages if path.startswith("/old/")}
    assert started == {path.rpartition("/")[2] for path in server.pages if path.startswith("/new/")} != set()


def test_each_host_has_a_budget_in_each_run(serve, crawl):
    servers = [serve(site(size), host=f"127.0.0.{n}") for n, size in enumerate([100, 100, 5], 1)]
    seeds = [server.url() for server in servers]
    settings = {"CRAWL_MAX_PAGES_PER_HOST": 20, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}

    run = crawl(*seeds, **settings)
    assert (run.status, [len(server.pages) for server in servers]) == (0, [20, 20, 5]), run
    assert "budget is reached" in run.output

    run = crawl(*seeds, CRAWL_MAX_PAGES=35, **settings)
    added = [len(server.pages) - 20 for server in servers[:2]]
    assert (run.status, sum(added)) == (0, 35), run
    assert max(added) <= 20
    assert all(len(set(server.pages)) == len(server.pages) for server in servers)


def test_the_summary_counts_a_guessed_sitemap_as_not_queued_and_a_newly_denied_page_as_gone(serve, crawl):
    server = serve({"/": page("/a", "/old"), "/a": page(text="One"), "/old": page(text="Two")})
    assert "Left     0 queued, and 1 sitemap to look for\n" in crawl(server.url(), CRAWL_MAX_PAGES=3).output
    run = crawl(CRAWL_DENY="/old")
    assert "(run 2, 0 queued)" in run.output and "Gone     1 denied\n" in run.output, run
    assert "Gone" not in crawl(CRAWL_DENY="/old", CRAWL_MODE="refresh").output
