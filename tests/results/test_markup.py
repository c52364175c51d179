"""``scrapy results markup``, and which faults are the same."""

import csv
import json

from crawlproject.formats.markup import check
from crawlproject.results import markup
from tests.support.server import Reply, page, prose


def groups(texts):
    found = ((str(n), check(page(text=text).encode())) for n, text in enumerate(texts))
    return [(group.fault.code, group.pages, group.occurrences, group.varies) for group in markup.grouped(found)]


def test_a_template_fault_is_one_row_wherever_it_lands():
    texts = [
        "<br>\n" * (n % 7) + f'{prose(n)}<img class="photo-{n} x" src="{n}.png"><p id="c{n}"><p id="c{n}"></b></b>'
        for n in range(1000)
    ]
    assert groups(texts) == [
        ("stray-end-tag", 1000, 2000, False),
        ("missing-alt", 1000, 1000, False),
        ("duplicate-id", 1000, 1000, True),
    ]


def test_different_faults_stay_apart():
    texts = ["<img class=logo>", "<img class=photo>", "</h1>", "</h2>", "<p id=a><p id=a>", "<p id=b><p id=b>"]
    assert len(groups(texts)) == len(texts)


def test_ids_made_of_each_pages_words_are_one_row():
    texts = [f"<p id=nav><p id=nav><p id={word}><p id={word}>" for word in "abcdefg"]
    assert groups(texts) == [("duplicate-id", 7, 7, False), ("duplicate-id", 7, 7, True)]


def test_the_number_of_rows_is_bounded(monkeypatch):
    monkeypatch.setattr(markup, "MAX_GROUPS", 2)
    assert [group[1] for group in groups(f"</x-{name}>" for name in "abcdefg")] == [5, 1, 1]


def test_the_command(crawl, serve):
    server = serve(
        {
            "/": page("/a", "/b", "/text", "/missing"),
            "/a": page(text=f"{prose(1)}\n<img src=a.png>"),
            "/b": page(text=f"{prose(2)}\n\n <img src=b.png>\n=1+1\x1b[2J"),
            "/text": Reply(headers={"Content-Type": "text/plain"}, body="</b>"),
        }
    )
    home = server.url("/")
    assert crawl(home, CRAWL_STRATEGY="bfs").status == 0

    def ask(*args):
        return crawl.scrapy("results", "markup", crawl.folder, *args)

    run = ask()
    assert run.status == 0
    assert run.stdout.startswith(f"2 pages, 2 times: <img> has no alt text. [missing-alt]\n    {home}a:3:1\n")
    assert "3 faults on 2 of 3 HTML pages." in run.output and "W3C" in run.output
    assert "=1+1\\x1b[2J" in run.stdout

    run = ask("--all", "--format", "csv", "--exit-code")
    assert run.status == 4
    rows = list(csv.DictReader(run.stdout.splitlines()))
    assert [row["url"] for row in rows] == [f"{home}a", f"{home}b", f"{home}b"]
    assert rows[-1]["excerpt"] == "'=1+1\\x1b[2J"

    (row,) = map(json.loads, ask(f"{home}b#top", "--format", "jsonl", "--only", "missing-alt").stdout.splitlines())
    assert (row["line"], row["column"], row["excerpt"]) == (4, 2, "<img src=b.png>")

    run = ask("--exit-code", "--ignore", "missing-alt,bad-character")
    assert (run.status, run.stdout) == (0, "")
    assert "No markup faults of the chosen kinds in 3 HTML pages." in run.output

    run = ask(f"{home}missing")
    assert run.status == 1 and "scrapy results why" in run.output

    for file in crawl.folder.rglob("*.warc.gz"):
        file.write_bytes(b"")
    run = ask("--exit-code")
    assert run.status == 4 and run.stdout.startswith("3 pages, 3 times: The page was not checked.")


def test_a_crawl_without_html_gets_the_next_step(crawl, serve):
    crawl(serve({"/": Reply(headers={"Content-Type": "text/plain"}, body="a")}).url("/"))
    run = crawl.scrapy("results", "markup", crawl.folder, "--format", "csv")
    assert (run.status, run.stdout) == (1, "")
    assert "no HTML page" in run.output and "scrapy crawl web" in run.output
