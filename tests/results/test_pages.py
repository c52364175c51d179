"""Which URLs are pages now, and their text."""

from contextlib import closing

import pytest

from benchmarks.folders import build
from crawlproject.formats import blocks
from crawlproject.formats.document import Document
from crawlproject.formats.extraction import Wanted, extract
from crawlproject.model import Change, Flag, Kind, State
from crawlproject.results import open_crawl
from crawlproject.results.pages import current
from crawlproject.results.responses import stored
from crawlproject.results.source import Source
from tests.results.test_workers import A1, A2, B1, A, B, Worker


def test_only_new_content_changes_a_page_and_only_an_answer_ends_it(tmp_path):
    with closing(Worker(tmp_path, crawl=None)) as worker:
        worker.know(B, flags=Flag.LISTING)
        worker.table.kind[worker.know(B1)] = Kind.ASSET
        for url in (A, A1, A2, B, B1):
            worker.fetch(url, 1)
        worker.fetch(A, 2, change=Change.UNCHANGED)
        worker.fetch(A, 3, change=Change.NONE, status=500, state=State.FAILED, text="oops")
        worker.fetch(A1, 4, change=Change.CHANGED, text="new")
        worker.fetch(A2, 5, change=Change.GONE, status=404)
        worker.commit()
    with closing(Source([tmp_path])) as source:
        found = [(page.url, page.visit, page.time, stored(source, page.record).text) for page in current(source)]
    assert found == [(A, 1, 2, f"<p>{A}"), (A1, 8, 4, "<p>new")]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (b"<nav><a href=/a>Only links</a></nav>", "Only links"),
        ("<meta charset=windows-1256><p>شاي<script>no</script>".encode("cp1256"), "شاي"),
        (b"<div>" * 100_000 + b"deep", "deep"),
        (b"<p>a" * 3000, "\n\n".join("a" * 3000)),
        (b"", ""),
    ],
    ids=["links", "encoding", "deep", "long", "empty"],
)
def test_main_text(body, text):
    assert blocks.join(extract(Document(A, body, "text/html"), Wanted()).blocks) == text


def test_the_benchmarks_folder_is_a_real_one(tmp_path):
    build(tmp_path, 50)
    with open_crawl(tmp_path) as crawl:
        assert [page.text.startswith(page.title) for page in crawl.pages()] == [True] * 50
