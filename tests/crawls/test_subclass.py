"""The ``web`` spider as a base class, and what it says when a crawl is not what the user meant."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.support import Reply, page
from tests.support.examples import saved_file


def test_the_documented_subclass_yields_its_own_items(serve, crawl):
    (crawl.cwd / "prices.py").write_text(saved_file("how-to/adopt.md", "prices.py"))
    price = '<b class="price">5 €</b>'
    server = serve({"/": page("/item", "/gone"), "/item": page(text=price), "/gone": Reply(404, body=price)})
    run = crawl.scrapy("runspider", "prices.py", "-a", f"seeds={server.url()}", "-sDOWNLOAD_DELAY=0", "-o", "-:jsonl")
    assert [line for line in run.stdout.splitlines() if '"price"' in line] == [
        f'{{"url": "{server.url("/item")}", "price": "5 €"}}'
    ], run
    assert len(run.stdout.splitlines()) == 4


def test_seeds_that_lead_nowhere_and_settings_that_do_nothing_are_named(serve, crawl):
    server = serve({"/": page("/a", "/b", "/c"), "/robots.txt": "User-agent: *\nDisallow: /no"})
    seeds = map(server.url, ["/gone", "/no", "/"])
    arguments = ["-a", "max_pages=1", "-a", "allowed_domains=127.0.0.1", "-o", "all.json"]
    run = crawl(*seeds, args=arguments, CRAWL_TOPIC="birds", CRAWL_DENY="/b", CRAWL_MAX_PAGES=3)
    for expected in (
        "/gone leads nowhere (it answers HTTP 404)",
        "/no leads nowhere (robots.txt: Disallow: /no)",
        "Errors   2 HTTP 404",
        "CRAWL_TOPIC has no effect with the strategy auto",
        "Did you mean -s CRAWL_MAX_PAGES=...?",
        "-o all-part2.json",
    ):
        assert expected in run.output, run
    assert "CRAWL_DENY was /b last time" in crawl().output


def test_a_server_that_closes_every_connection_costs_no_retry(crawl, tmp_path):
    """Python's own server speaks HTTP/1.0, where closing needs no announcement."""

    class Handler(SimpleHTTPRequestHandler):
        def finish(self):
            threading.Event().wait(0.05)  # so that a reused connection would be met still open
            super().finish()

        def log_message(self, *args):
            pass

    for number in range(10):
        (tmp_path / f"{number}.html").write_text(page(f"{(number + 1) % 10}.html"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run = crawl(f"http://127.0.0.1:{server.server_port}/0.html", DOWNLOAD_DELAY=0.001, args=["-L", "INFO"])
        server.shutdown()
    assert len(run.items) == 10
    assert "exception_count" not in run.output, run
