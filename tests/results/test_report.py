"""The report in a browser, its bounds, and the demo that ends with it."""

import csv
import re
from contextlib import closing
from html import unescape
from subprocess import CompletedProcess
from types import SimpleNamespace

import pytest
from parsel import Selector
from playwright.sync_api import sync_playwright

from benchmarks.folders import build
from crawlproject.results.report import content, render, tables
from crawlproject.results.source import Source
from crawlproject.results.survey import Survey
from demo import __main__ as demo
from tests.results.test_status import ask  # noqa: F401
from tests.support import Reply, page, redirect
from tests.support.server import prose

MARKUP = '</title></script><img src="/picture" onerror="document.title=1">{{ 7*7 }}'
FORMULA = "=SUM(1,2)"
ESCAPES = "\x1b[31mred\x1b]0;title\x07 \u202edesrever"
ARABIC = "مَرْحَبًا بالعالم (2)!"


@pytest.mark.slow
def test_a_browser_sorts_and_filters_and_titles_stay_text(serve, crawl, chromium, ask):  # noqa: F811
    titles = {"/markup": MARKUP, "/formula": FORMULA, "/escapes": ESCAPES, "/%D8%B9%D8%B1%D8%A8%D9%8A": ARABIC}
    headers = {"Content-Type": "text/html; charset=utf-8"}
    routes = {path: Reply(200, headers, page("/", title=title, text=path)) for path, title in titles.items()}
    routes["/"] = page(*titles, ("/dead", MARKUP), "javascript:void(0)", "http://[malformed", title=MARKUP)
    server = serve(routes)
    crawl(server.url())

    text, cells = ask("top", crawl.folder), ask("top", crawl.folder, "--format=csv")
    assert not re.search("[\x1b\x07\u202e]", text + cells) and MARKUP in text
    assert {MARKUP, f"'{FORMULA}", ARABIC} < {row["title"] for row in csv.DictReader(cells.splitlines())}
    ask("report", crawl.folder, "-o", file := crawl.cwd / "out" / "report.html")
    assert not re.search(f"[\x1b\x07\u202e]|{re.escape(str(crawl.folder.parent))}", file.read_text("utf-8"))

    with sync_playwright() as playwright, closing(playwright.chromium.launch(**chromium)) as browser:
        tab, logged, requests = browser.new_page(viewport={"width": 360, "height": 700}), [], []
        tab.on("console", logged.append)
        tab.on("pageerror", logged.append)
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(file.as_uri())

        def column(number):
            return tab.locator(f"#top-table tbody tr:visible td:nth-child({number})").all_text_contents()

        assert (tab.title(), tab.text_content("h1")) == (f"Crawl report: {MARKUP}", MARKUP)
        assert {MARKUP, FORMULA, ARABIC} < set(column(1)) and not tab.locator("img").count()
        assert MARKUP in tab.text_content("#broken-table")
        links = tab.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
        assert links and all(link.startswith(("#", "http://")) for link in links)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360

        tab.click("#top-table th:has-text('Page') button")
        assert column(2) == ["/", "/escapes", "/formula", "/markup", "/عربي"]
        tab.press("#top-table th:has-text('Depth') button", "Enter")
        assert column(5) == ["1", "1", "1", "1", "0"]
        tab.keyboard.press("Space")
        assert column(5) == ["0", "1", "1", "1", "1"]
        tab.fill("#top-table input", "مرحبا")
        assert (column(1), tab.text_content("#top-table output")) == ([ARABIC], "1 of 5 rows")
        assert tab.locator("#top-table tr:visible td:first-child bdi:dir(rtl)").count() == 1
        tab.fill("#top-table input", server.url("/formula"))
        assert column(1) == [FORMULA]
        tab.locator(".node").first.focus()
        assert tab.locator(".arrow.out").count()
        assert (logged, requests) == ([], [file.as_uri()])


def test_content_is_told_from_the_other_fetches_of_each_kind(serve, crawl):
    articles = [f"/wiki/{name}" for name in ("Ant", "Bee", "Cat")]
    routes = {path: page("/tools/login", f"{path}?action=edit", text=prose(path)) for path in articles}
    for path in ["/tools/login", *(f"{path}?action=edit" for path in articles)]:
        routes[path] = Reply(headers={"X-Robots-Tag": "noindex"}, body=page(text=prose(path)))
    routes["/wiki/Kitten"] = routes["/wiki/Cat"] = page("/", text=prose("cat"))
    routes["/wiki/Ant"] += page("/wiki/Cat?action=edit")
    routes["/wiki/Emmet"] = redirect("/wiki/Ant")
    routes["/lists/insects"] = page(text=prose("/wiki/Ant") + prose("/wiki/Bee"))
    routes["/wiki/Bee"] += page("/lists/insects")
    routes["/"] = page(*articles, "/wiki/Kitten", "/wiki/Emmet", "/wiki/Dodo", "/tools/login", text=prose("/"))
    server = serve(routes)
    crawl(server.url(), CRAWL_STRATEGY="bfs")
    fetched = len(set(server.pages) & {*routes, "/wiki/Dodo"})
    routes["/wiki/Ant"] = None
    crawl(server.url(), CRAWL_MODE="refresh")

    with closing(Source([crawl.folder])) as source:
        survey = Survey(source)
        report = Selector(render(survey, ["wiki"]))
        _, rest = content.by_template(survey, content.classify(survey), limit=2)
    kinds = {
        row.css("bdi::text").get(): list(map(int, row.css("td::attr(data-value)").getall()))
        for row in report.css("#kind-table tbody tr")
    }
    columns = ["Fetches", "Content", "Nothing new", "Duplicate", "Noindex", "Redirect", "Error"]
    assert report.css("#kind-table th.n ::text").getall() == columns
    assert kinds == {
        "/wiki/*": [6, 2, 0, 1, 0, 1, 2],
        "/wiki/*?action=edit": [3, 0, 0, 0, 3, 0, 0],
        "/": [1, 1, 0, 0, 0, 0, 0],
        "/tools/*": [1, 0, 0, 0, 1, 0, 0],
        "/lists/*": [1, 0, 1, 0, 0, 0, 0],
    }
    assert (rest.name, rest.counts) == ("4 other kinds", [1, 1, 0, 4, 0, 0, 0])
    assert report.css(".tiles a:first-child ::text").getall() == ["Content found", "3", f"in {fetched} fetches"]
    assert set(report.css("#top-table a bdi::text").getall()) == {"/", "/wiki/Bee", "/wiki/Cat", "/lists/insects"}


def test_tables_are_bounded_and_say_what_they_leave_out(tmp_path):
    build(tmp_path, 300, links=8)
    with closing(Source([tmp_path])) as source:
        html = render(Survey(source), ["big"])
    assert max(body.count("<tr>") for body in re.findall("<tbody>(.*?)</tbody>", html, re.S)) == tables.ROWS
    assert re.search(f"These are {tables.ROWS} of [0-9]+,.*scrapy results top big", html)
    assert html.count('class="node"') == 14 and "other hosts" in html
    assert "default-src 'none'" in unescape(html)


@pytest.mark.slow
def test_the_demo_ends_with_a_report(crawl, monkeypatch, capsys):
    def run(command, env):
        """As the harness runs commands: kept on this machine, and spared the imports."""
        ended = crawl.scrapy(*command[3:])
        assert ended.status == 0, ended
        return CompletedProcess(command, 0)

    monkeypatch.chdir(crawl.cwd)
    monkeypatch.setattr(demo, "subprocess", SimpleNamespace(run=run))
    demo.main()
    [file], shown = crawl.cwd.glob("crawls/*/report.html"), capsys.readouterr().out
    assert shown.endswith(f"{file.resolve().as_uri()}\n")
    assert "0 of them twice, and 0 that robots.txt forbids" in shown
    html = file.read_text("utf-8")
    assert all(text in html for text in ("1 gone, 1 changed", "/birds/dodo", "?order= makes no difference", "/birds/*"))
