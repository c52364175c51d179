"""`scrapy results export`, after a crawl and two refreshes."""

import csv
import gzip
import io
import json
import os
import shutil
import signal
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace
from zipfile import ZipFile

import networkx
import pytest
import scrapy
from scrapy.exceptions import UsageError
from warcio import ArchiveIterator

from crawlproject.formats import urls, warc
from crawlproject.results import open_crawl
from crawlproject.results.export import graph
from crawlproject.simulation import graphs
from tests.results.exporting import export
from tests.results.test_workers import A1, A, B, Worker
from tests.revisit.sites import Site
from tests.support import Reply, page, redirect
from tests.support.crawls import Crawls
from tests.support.server import Server, prose

NOINDEX = '<meta name="robots" content="noindex">'
TITLE = '=cmd|"/c calc"!A1 <b>&amp; ]]> شاي'
TEA = '<nav>Menu</nav><main><p>-1 cup, "green"<pre>a\tb\nc</pre><p>{}</main><footer>Legal</footer>'


def text(name, extra=""):
    return page(title=name, text=extra + prose(name))


def crawl_shop(base):
    names = ("/same", "/away", "/moves", "/hides", "/fails", "/odd,a;b'c?d=%22&e=|")
    site = Site.of({name: text(name) for name in names})
    site.pages |= {"/tea": page(title=TITLE, text=TEA.format("3.50")), "/hidden": text("/hidden", NOINDEX)}
    site.pages |= {
        "/copy": site.pages["/same"],
        "/plain": Reply(headers={"Content-Type": "text/plain"}, body="a\r\nb\x1b"),
    }
    site.pages["/file"] = Reply(headers={"Content-Type": "application/pdf"}, body="%PDF-")
    site.pages["/"] = page(*list(site.pages)[1:], ("/missing", '<\x01&\uffff">'), "http://elsewhere.example/")
    with closing(Crawls(base)) as crawl, closing(Server(site)) as server:
        shop = SimpleNamespace(origin=server.url(""), marks=[], times=[], states=[])

        def visit(mode, edits):
            site.pages.update(edits)
            run = crawl(server.url(), CRAWL_MODE=mode, CRAWL_STRATEGY="bfs", RETRY_TIMES=0)
            assert run.status == 0, run
            with open_crawl(crawl.folder) as results:
                shop.marks.append(results.mark)
                shop.states.append({page.url: page.text for page in results.pages()})
            shop.times.append(datetime.now(UTC))

        server.start()
        visit("continue", {})
        edits = {"/tea": page(title=TITLE, text=TEA.format("3.60")), "/away": Reply(410), "/fails": Reply(500)}
        edits |= {"/moves": redirect("/brief", 301), "/brief": text("/brief"), "/hides": text("/hides", NOINDEX)}
        visit("refresh", edits)
        visit("refresh", {"/away": text("/away"), "/brief": Reply(404), "/hidden": text("/hidden")})
        return shop


@pytest.fixture(scope="module")
def shop(once):
    base, shop = once(crawl_shop)
    shop.folder, shop.url = base / "crawl", lambda path="/": shop.origin + path
    return shop


@pytest.fixture
def rows(shop, capsys):
    def rows(*args, folder=shop.folder):
        assert export(folder, *args) == 0
        out, rows.said = capsys.readouterr()
        return {row["url"].removeprefix(shop.url("")): row for row in map(json.loads, out.splitlines())}

    return rows


def changes(found):
    return {path: row["change"] for path, row in found.items()}


def test_pages_come_as_they_are_now_with_their_main_text(shop, rows):
    found = rows()
    assert {path[:6] for path in found} == {
        "/",
        "/same",
        "/away",
        "/fails",
        "/odd,a",
        "/tea",
        "/hidde",
        "/copy",
        "/plain",
        "/file",
    }
    assert found["/tea"]["title"] == TITLE
    assert found["/tea"]["text"] == '-1 cup, "green"\n\na\tb\nc\n\n3.60'
    assert prose("/fails")[3:-4] == found["/fails"]["text"]
    assert (found["/plain"]["text"], found["/file"]["text"]) == ("a\r\nb\x1b", None)
    assert found["/copy"]["duplicate_of"] == shop.url("/same")
    assert f"--since {shop.marks[-1]}" in rows.said
    assert set(found) - set(rows("--unique")) == {"/copy"}
    assert set(rows("--noindex")) - set(found) == {"/hides"}
    assert "Menu" in rows("--text", "all")["/tea"]["text"]
    assert rows("--text", "none")["/tea"]["text"] is None


def test_since_a_run_a_time_or_a_mark(shop, rows):
    found = rows("--since", 1)
    removed = dict.fromkeys(("/moves", "/hides", "/brief"), "removed")
    assert changes(found) == {"/tea": "changed", "/away": "changed", "/hidden": "added", **removed}
    details = [f"now redirects to {shop.url('/brief')}", "now says noindex", "gone: HTTP 404"]
    assert [found[path]["detail"] for path in removed] == details
    assert found == rows("--since", shop.marks[0]) == rows("--since", shop.times[0].isoformat())
    assert changes(rows("--since", 2)) == {"/away": "added", "/hidden": "added", "/brief": "removed"}
    assert rows("--since", 1, "--noindex")["/hides"]["change"] == "changed"
    assert rows("--since", 3) == {}


@pytest.mark.parametrize(("since", "state"), [(0, 0), (0, 1), (1, 1), (0, 2)])
def test_an_index_catches_up_from_any_state_at_or_after_the_mark(shop, since, state):
    index = dict(shop.states[state])
    with open_crawl(shop.folder) as crawl:
        for found in crawl.pages(since=shop.marks[since]):
            index.pop(found.url, None)
            index |= {} if found.change == "removed" else {found.url: found.text}
    assert index == shop.states[-1]


def test_a_mark_file_moves_only_with_a_whole_export(shop, rows, tmp_path):
    file = tmp_path / "mark"
    assert rows("--mark-file", file) == rows()
    assert rows("--mark-file", file) == {}
    file.write_text(shop.marks[1])
    assert export(shop.folder, "--mark-file", file, "-o", file / "a.jsonl") == 1
    assert rows("--mark-file", file) == rows("--since", 2) != {}


def test_a_running_worker_that_commits_late_leaves_no_gap(tmp_path, capsys):
    with closing(Worker(tmp_path / "worker-1")) as one, closing(Worker(tmp_path / "worker-2")) as two:
        one.fetch(A, 10)
        one.commit()
        one.fetch(A1, 11)
        two.fetch(B, 12)
        two.commit()
        with open_crawl(tmp_path) as crawl:
            assert [page.url for page in crawl.pages()] == [A, B]
        assert export(tmp_path, "-o", tmp_path / "a.wacz") == 0
        with ZipFile(tmp_path / "a.wacz") as package, package.open("archive/1-worker-1-00001.warc.gz") as file:
            assert {record.rec_headers["WARC-Target-URI"] for record in ArchiveIterator(file)} == {None, A}
        one.commit()
        with open_crawl(tmp_path) as later:
            assert A1 in [page.url for page in later.pages(since=crawl.mark)]
        with open_crawl(tmp_path) as last:
            assert list(last.pages(since=later.mark)) == []
        assert export(one.path, "--since", crawl.mark) == 1
        assert "from other folders" in capsys.readouterr().err


def test_csv_keeps_lines_and_runs_nothing(shop, tmp_path):
    assert export(shop.folder, "-o", tmp_path / "a.CSV.gz") == 0
    written = gzip.decompress((tmp_path / "a.CSV.gz").read_bytes()).decode()
    tea = next(row for row in csv.DictReader(io.StringIO(written)) if row["url"] == shop.url("/tea"))
    assert (tea["title"], tea["text"]) == (f"'{TITLE}", '\'-1 cup, "green"\n\na\tb\nc\n\n3.60')
    assert '"a\nb\\x1b"' in written


def test_graphs_are_read_back(shop, tmp_path):
    assert export(shop.folder, "-o", tmp_path / "a.graphml") == export(shop.folder, "-o", tmp_path / "a.tsv") == 0
    with open_crawl(shop.folder) as crawl:
        wanted = crawl.graph()
    read = networkx.read_graphml(tmp_path / "a.graphml")
    odd = wanted.edges[shop.url(), shop.url("/missing")]
    odd["anchor"] = odd["anchor"].replace("\x01", "\ufffd").replace("\uffff", "\ufffd")
    assert (dict(read.nodes), dict(read.edges)) == (dict(wanted.nodes), dict(wanted.edges))
    assert networkx.read_edgelist(tmp_path / "a.tsv", create_using=networkx.DiGraph).edges == set(wanted.edges)
    web = graphs.load(tmp_path / "a.tsv")
    assert (web.name(web.seeds[0]), len(web.targets)) == (shop.url(), len(wanted.edges))


def test_any_url_stays_one_node(tmp_path):
    odd = 'http://a.test/ \t\n"#<&\x00\u2028ع'
    with closing(Worker(tmp_path / "crawl", crawl=None)) as worker:
        worker.fetch(A, 1, odd)
        worker.commit()
    assert export(worker.path, "-o", tmp_path / "a.graphml") == export(worker.path, "-o", tmp_path / "a.edges") == 0
    assert list(networkx.read_graphml(tmp_path / "a.graphml").edges) == [(A, odd.replace("\0", "%00"))]
    assert len(networkx.read_edgelist(tmp_path / "a.edges")) == len(graphs.load(tmp_path / "a.edges")) == 2


def test_only_a_get_answers_for_its_url(tmp_path, capsys):
    with closing(Worker(tmp_path, crawl=None)) as worker:
        for method in ("POST", "HEAD", "GET"):
            worker.archive.write(urls.key(A), *warc.records(warc.Exchange(A, 0, 200, [], b"", method)))
        worker.commit()
    assert export(tmp_path, "--format", "cdxj") == 0
    keys = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert keys == ["test,a)/", "test,a)/?__wb_method=post"]


OWN_FILES = (
    "state.sqlite state.sqlite-wal crawl.json archive/00009.warc.gz lock erased.json settings.json orders/1.json"
)


@pytest.mark.parametrize("name", OWN_FILES.split())
def test_a_crawls_files_are_never_replaced(shop, tmp_path, capsys, name):
    (tmp_path / "link").symlink_to(shop.folder / name)
    for target in (shop.folder / name, tmp_path / "link"):
        assert export(shop.folder, "--format", "csv", "-o", target) == 1
        assert "is part of a crawl" in capsys.readouterr().err


def test_a_failed_or_stopped_export_leaves_the_old_file(shop, tmp_path, monkeypatch):
    def stopped(source):
        yield "half"
        os.kill(os.getpid(), signal.SIGTERM)

    (old := tmp_path / "a.graphml").write_text("old")
    monkeypatch.setattr(graph, "graphml", stopped)
    with pytest.raises(SystemExit):
        export(shop.folder, "-o", old)
    assert export(shop.folder, "-o", old, "--format", "csv", "--since", 9) == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "words",
    [
        *("-o a.xlsx", "-o .", "--format wacz", "-o a.tsv --since 0", "--unique --since 1", "-o a.jl --mark-file a.jl"),
        *("--chunks 9 --since 1", "--chunks 9 --text none", "-o a.tsv --metadata", "--field a=b --field a=p"),
        *("--format markdown", "--format markdown -o a --since 1", "--text markdown -o a/ --chunks 9"),
    ],
)
def test_options_that_make_no_sense(shop, words):
    with pytest.raises(UsageError):
        export(shop.folder, *words.split())


def test_an_archive_that_was_moved_away_or_damaged(shop, rows, tmp_path, capsys):
    folder = shutil.copytree(shop.folder, tmp_path / "moved")
    file = folder / "archive/00001.warc.gz"
    file.write_bytes(bytes(file.stat().st_size))
    assert export(folder, "-o", tmp_path / "a.wacz") == 1
    assert "00001.warc.gz is damaged" in capsys.readouterr().err
    file.unlink()
    assert export(folder, "--format", "cdxj") == 1
    assert "00001.warc.gz is missing" in capsys.readouterr().err
    found = rows(folder=folder)
    assert (found["/same"]["text"], found["/tea"]["text"][-4:]) == (None, "3.60")
    assert "Warning: no text" in rows.said
    assert list(tmp_path.iterdir()) == [folder]


class Twice(scrapy.Spider):
    async def start(self):
        yield scrapy.Request(self.seeds)

    def parse(self, response):
        for body in ("1", "2"):
            yield response.follow("/form", method="POST", body=body)


def test_another_projects_folder_without_an_archive(serve, crawl, capsys):
    server = serve({"/": page(), "/form": page()})
    assert crawl(server.url(), spider=Twice, addon=True).status == 0
    assert export(crawl.folder) == 0
    out, said = capsys.readouterr()
    assert {json.loads(line)["url"] for line in out.splitlines()} == {server.url(), server.url("/form")}
    assert "PagePipeline" in said
    assert export(crawl.folder, "--format", "cdxj") == 1
    assert "PagePipeline" in capsys.readouterr().err
    assert export(crawl.folder, "--format", "graphml") == 0
    out = capsys.readouterr().out
    assert (out.count("<node "), out.count("<edge ")) == (2, 1)


def test_a_crawl_without_pages_says_so(tmp_path, capsys):
    with closing(Worker(tmp_path, crawl=None)) as worker:
        worker.fetch(A, 1, status=404)
        worker.commit()
    for form, message in (("jsonl", "no pages yet"), ("edges", "no links yet")):
        assert export(tmp_path, "--format", form) == 1
        assert message in capsys.readouterr().err
