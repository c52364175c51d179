"""Strategies decide the order of a live crawl."""

import pytest

from tests.support import page
from tests.support.examples import saved_file

MINE = """
from strategies import Add, Strategy

class Backwards(Strategy):
    def discovered(self, url):
        return url.id

class Raises(Strategy):
    def fetched(self, page):
        yield Add(page.links, 1 / (page.number - 5))

class NotANumber(Strategy):
    def discovered(self, url):
        return float("nan") if url.text.endswith("/deep") else 0.0

class BadNumbers(Strategy):
    numbers = {"cash": "money"}
"""

LEAVES = [f"/{n}" for n in range(30)]


def favouring(favourite):
    """The home page lists all leaves alike, but the first leaves all link to one in the middle."""
    return {"/": page(*LEAVES)} | {leaf: page(favourite) if leaf in LEAVES[:3] else page() for leaf in LEAVES}


@pytest.mark.parametrize("strategy", ["backlinks", "opic"])
def test_a_waiting_page_moves_up_as_links_to_it_are_found(serve, crawl, strategy):
    server = serve(favouring("/20"))
    assert crawl(server.url(), CRAWL_STRATEGY=strategy).status == 0
    assert server.pages[:4] == ["/", "/0", "/20", "/1"]


def test_a_change_of_strategy_reorders_the_queue(serve, crawl):
    (crawl.cwd / "mine.py").write_text(MINE)
    crawl.env["PYTHONSAFEPATH"] = "1"  # as with the `scrapy` program, Python itself doesn't look in this folder
    server = serve(favouring("/20"))
    for strategy in ("bfs", "backlinks", "mine.Backwards"):
        run = crawl(server.url(), CRAWL_STRATEGY=strategy, CRAWL_MAX_PAGES=4)
        assert run.status == 0, run
    assert server.pages == ["/", "/0", "/1", "/2", "/20", "/3", "/4", "/5", "/29", "/28", "/27", "/26"]
    assert "strategy mine.Backwards" in run.output


def test_a_faulty_strategy_is_named_and_loses_nothing(serve, crawl):
    (crawl.cwd / "mine.py").write_text(MINE)
    routes = favouring("/20") | {"/25": page("/deep"), "/deep": page()}
    server = serve(routes)
    for name, cause in [("Raises", "ZeroDivisionError"), ("NotANumber", "NaN"), ("BadNumbers", "money")]:
        run = crawl(server.url(), CRAWL_STRATEGY=f"mine.{name}")
        assert run.status == 1, run
        assert any(name in line and cause in line for line in run.output.splitlines()), run
        assert "Finished" not in run.output
    assert "mine.py" in crawl.runs[0].output  # the traceback leads to the user's own line
    assert crawl(server.url()).status == 0
    assert {item["url"] for run in crawl.runs for item in run.items} == set(map(server.url, routes))


def test_the_documented_strategy_runs_live_and_in_the_simulator(serve, crawl):
    (crawl.cwd / "manuals.py").write_text(saved_file("how-to/adopt.md", "manuals.py"))
    crawl.env["PYTHONSAFEPATH"] = "1"
    links = [("/?page=2", "More"), ("/news", "News"), ("/start", "The Tutorial")]
    server = serve({"/": page(*links), **{href: page() for href, _ in links}})
    run = crawl(server.url(), CRAWL_STRATEGY="manuals.ManualsFirst")
    assert server.pages == ["/", "/start", "/news", "/?page=2"], run
    run = crawl.scrapy("simulate", "order", run.folder, "--strategies", "bfs,auto,manuals.ManualsFirst")
    assert run.status == 0 and "ManualsFirst" in run.stdout, run
