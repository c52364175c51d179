"""How the benchmarks' tables get into docs/figures.md, and the site that is made of real pages."""

import re

import pytest

from benchmarks import figures, labelled_pages
from benchmarks.__main__ import QUOTED
from benchmarks.sites import real
from crawlproject.formats.document import Document

ORIGIN = "http://127.0.0.1:8000"


def test_the_page_has_a_place_for_each_quoted_benchmark_and_for_no_other():
    places = re.findall(r"<!--(\w+)-->.*?<!--/\1-->", figures.PAGE.read_text("utf-8"), re.DOTALL)
    assert places == ["machine", *QUOTED]


def test_only_the_printed_tables_replace_what_is_between_the_markers(capsys):
    figures.show(["Site", "Pages"], [["a", 1]])
    print("a remark")
    figures.show(["Host", "ms"], [["b", 2]])
    tables = figures.tables(capsys.readouterr().out.splitlines(keepends=True))
    assert figures.with_section("Before\n<!--x-->\nold\n<!--/x-->\nAfter\n", "x", tables) == (
        "Before\n<!--x-->\n\n| Site | Pages |\n|---|--:|\n| a | 1 |\n\n"
        "| Host | ms |\n|---|--:|\n| b | 2 |\n\n<!--/x-->\nAfter\n"
    )
    with pytest.raises(SystemExit, match="lacks the markers"):
        figures.with_section("<!--x--> and the rest of the page", "x", tables)


def test_real_pages_lead_only_to_each_other_and_to_loopback(data, tmp_path):
    real.write(list(labelled_pages.read(data, every=75)), tmp_path, ORIGIN)
    files = {f"{ORIGIN}/{file.relative_to(tmp_path)}": file for file in tmp_path.rglob("*") if file.is_file()}
    pages = {url: Document(url, file.read_bytes(), labelled_pages.CONTENT_TYPE).page for url, file in files.items()}
    assert set(pages.pop(f"{ORIGIN}/index.html").links) == set(pages)
    links = {link for page in pages.values() for link in (*page.links, *page.nofollow)}
    outside = f"http://{real.OTHER_HOST}:8000/"
    assert {link for link in links if not link.startswith(outside)} == set(pages) < links
    hosts = {asset.split("/")[2] for page in pages.values() for asset in page.assets}
    assert hosts == {"127.0.0.1:8000", f"{real.OTHER_HOST}:8000"}
