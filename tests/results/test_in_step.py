"""An index that applies each export's rows holds what a fresh export does."""

import csv
import io
import json
import os
import re
import shutil
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import count, islice
from random import Random

import pytest

from crawlproject.formats import chunks, urls, warc
from crawlproject.formats.document import Document
from crawlproject.formats.documents import converter
from crawlproject.model import Change, State, Visit
from crawlproject.results import CrawlError, open_crawl, responses
from crawlproject.storage import denials
from tests.documents import files as samples
from tests.results.exporting import ask, export
from tests.results.test_workers import A1, A2, B1, A, B, Worker
from tests.revisit.sites import Site
from tests.support import Reply, page, redirect

STUB = '<title>Redirecting...</title><meta http-equiv="refresh" content="0; url=/"><p>Redirecting...'


class Index:
    """A consumer of pages, or of chunks of this size, with a mark of its own."""

    def __init__(self, folder, size=0, **options):
        self.folder, self.size, self.options = folder, size, options
        self.rows, self.mark = {}, None

    def read(self, since):
        with open_crawl(self.folder) as crawl:
            if self.size:
                return list(crawl.chunks(self.size, since=since, **self.options)), crawl.mark
            return list(crawl.pages(since=since, **self.options)), crawl.mark

    def entry(self, row):
        return (row.id, (row.url, row.headings, row.text, row.fields)) if self.size else (row.url, row.text)

    def update(self, since=None):
        found, self.mark = self.read(since or self.mark)
        for row in found:
            key, value = self.entry(row)
            self.rows.pop(key, None)
            if row.change != "removed":
                self.rows[key] = value
        return found

    def check(self):
        fresh = self.read(None)[0]
        assert self.rows == dict(map(self.entry, fresh)), (self.size, self.options)
        assert len(self.rows) == len(fresh)


def changes(found):
    return {row.url: row.change for row in found}


def words(random):
    return " ".join("".join(random.choices("abcdefghij", k=random.randint(3, 8))) for _ in range(14)) + "."


def article(parts):
    return page(title="Notes", text=f"<main>{''.join(parts)}</main>")


@pytest.mark.parametrize("seed", range(2))
def test_after_any_series_of_changes(serve, crawl, seed):
    random = Random(seed)

    def part():
        return random.choice([f"<h2>{words(random)[:20]}</h2>", "<p>Said again.</p>", *[f"<p>{words(random)}</p>"] * 4])

    texts = {f"/{name}{n}": [part() for _ in range(10)] for name in "abc" for n in range(5)}
    texts["/b0"], texts["/c0"] = list(texts["/a0"]), list(texts["/a0"])
    site = Site.of({path: article(parts) for path, parts in texts.items()})
    server = serve(site)
    indexes = [Index(crawl.folder), Index(crawl.folder, unique=True), Index(crawl.folder, 300)]
    indexes += [Index(crawl.folder, 200, unique=True, text="markdown"), Index(crawl.folder, visited_since="refresh")]
    marks, removed = [[] for _ in indexes], set()

    for turn in range(8):
        for path in random.sample(sorted(texts), 7 if turn else 0):
            action = random.choice(["edit", "edit", "insert", "copy", "restore", "delete", "move", "stub", "hide"])
            if action in ("edit", "insert"):
                place = random.randrange(10)
                texts[path][place : place + (action == "edit")] = [part()]
            elif action == "copy":
                texts[path] = list(random.choice(list(texts.values())))
            hidden = article(['<meta name="robots" content="noindex">', *texts[path]])
            others = {"delete": Reply(404), "move": redirect("/", 301), "stub": STUB, "hide": hidden}
            site.pages[path] = others.get(action) or article(texts[path])
        deny = random.choice(["", "/a", "/b[0-2]", "0$"]) if turn else ""
        narrowed = random.choice([{}, {}, {"CRAWL_MAX_PAGES": 6}, {"CRAWL_ALLOW": "/[ab]"}]) if turn else {}
        run = crawl(server.url(), CRAWL_MODE="refresh" if turn else "continue", CRAWL_DENY=deny, **narrowed)
        assert run.status == 0, run
        for index, own in zip(indexes, marks, strict=True):
            if not turn or random.random() < 0.8:
                found = index.update(random.choice(own) if own and random.random() < 0.2 else None)
                removed |= {row.detail[:11] for row in found if row.change == "removed" and not index.size}
                own.append(index.mark)
                index.check()
                assert index.update() == []
                assert not any("Redirecting" in str(value) for value in index.rows.values())
        assert not deny or not any(re.search(deny, url) for url in changes(indexes[0].read(None)[0]))
    assert {"now matches", "now redirec", "gone: HTTP "} <= removed


def test_denied_pages_stubs_and_pages_that_are_no_longer_visited(serve, crawl, capsys):
    random = Random(0)
    site = Site.of({path: article([f"<p>{words(random)} {path[1:]}word"]) for path in ("/private", "/old", "/far")})
    server = serve(site)
    private, old, far = map(server.url, ("/private", "/old", "/far"))
    index, bare = Index(crawl.folder), Index(crawl.folder, text="none")

    def visit(**settings):
        assert crawl(server.url(), CRAWL_MODE="refresh", **settings).status == 0
        found = index.update()
        assert changes(bare.update()) == changes(found)
        return found

    def hits(word):
        with open_crawl(crawl.folder) as results:
            return [hit.url for hit in results.search(word)]

    assert crawl(server.url()).status == 0
    assert len(index.update()) == len(bare.update()) == 4
    assert hits("privateword") == [private]
    site.pages["/old"], before = STUB, datetime.now(UTC)
    found = visit(CRAWL_DENY="private|/$")  # a seed is fetched all the same
    details = {private: "now matches CRAWL_DENY", old: f"now redirects to {server.url()}"}
    assert {row.url: row.detail for row in found if row.change == "removed"} == details
    with open_crawl(crawl.folder) as results:
        assert [change.detail for change in results.changes()] == [results.versions(old)[-1].detail] == [details[old]]
    for url, detail in details.items():
        assert ask("why", crawl.folder, url) == 0
        assert f"Left out   of exports and search: {detail}" in capsys.readouterr().out
    assert found == index.read(1)[0] == index.read(before)[0]
    assert hits("privateword") == hits("redirecting") == index.read(2)[0] == []

    assert changes(visit(CRAWL_ALLOW="private")) == {private: "added"}
    assert crawl(server.url(), CRAWL_DENY="private").status == 0
    assert changes(index.update()) == changes(bare.update()) == {private: "removed"}
    assert changes(visit(CRAWL_ALLOW="private")) == {private: "added"}
    assert [request.status for request in server.requests if request.path == "/private"][-1] == 304
    assert hits("privateword") == [private]

    index.options = {"visited_since": "refresh"}
    assert [(row.url, row.detail) for row in index.update()] == [(far, "no longer visited")]
    assert crawl(server.url(), CRAWL_MODE="refresh", CRAWL_MAX_PAGES=1).status == 0
    assert index.update() == []
    assert crawl(server.url(), CRAWL_MODE="refresh").status == 0
    assert changes(index.update()) == {far: "added"}


@pytest.mark.parametrize(
    ("body", "header", "is_redirect"),
    [
        (STUB, "", True),
        ("<meta http-equiv=Refresh content=\"0.0;URL='/'\">If nothing happens, <a href=/>click here</a>.", "", True),
        ("", "0; url=/", True),
        ("", "5; url=/", False),
        (STUB.replace("0;", "05;"), "", False),
        (STUB.replace("url=/", "url=/1"), "", False),
        (STUB + "<p>" + "A page of its own. " * 12, "", False),
        ('<noscript><meta http-equiv="refresh" content="0; url=/"></noscript><div id=app>', "", False),
    ],
)
def test_what_is_a_stub(body, header, is_redirect):
    document = Document(A1, body.encode(), "text/html", headers={b"Refresh": [header.encode()]})
    assert document.redirect == (A if is_redirect else None)


class Folder(Worker):
    """A crawl's folder, written without a crawl."""

    clock = count(10)

    def serve(self, url, body, change=Change.CHANGED):
        time = next(self.clock)
        exchange = warc.Exchange(url, time, 200, [(b"Content-Type", b"text/html")], body.encode())
        record = self.archive.write_body(urls.key(url), exchange, once=True)[0]
        visit = Visit(status=200, change=change, record=record)
        self.store.add_visit(self.know(url, State.DONE), self.run.id, time, visit, [])
        self.commit()

    def start(self, run, *patterns):
        denials.record(self.notes, list(map(re.compile, patterns)), run, next(self.clock))
        self.notes["settings"] = {"deny": patterns}
        self.commit(id=run)


PARTS = [f"<h2>Part {n}</h2><p>{words(Random(n))}</p>" for n in range(6)]
EDITED = [*PARTS[:3], "<h2>Part 3</h2><p>Something else.</p>", *PARTS[4:]]


@pytest.fixture
def folder(tmp_path):
    with closing(Folder(tmp_path / "crawl", crawl=None)) as folder:
        folder.serve(A, article(PARTS), Change.NEW)
        folder.serve(A1, article(PARTS), Change.NEW)
        yield folder


@pytest.fixture
def index(folder):
    index = Index(folder.path, 500)
    assert len(index.update()) == len(index.rows) == 12
    return index


def told(found):
    return [(row.change, row.text) for row in found]


def test_one_edited_paragraph_sends_its_own_chunk_even_without_the_old_copy_or_the_cache(folder, index):
    folder.serve(A, article(EDITED))
    with (folder.path / "archive/00001.warc.gz").open("r+b") as file:
        file.seek(folder.store.archive_index.record(1).start)
        file.write(bytes(50))
    shutil.rmtree(folder.path / "cache", ignore_errors=True)
    found = index.update()
    assert told(found) == [("removed", None), ("added", "Part 3\n\nSomething else.")]
    assert (found[1].url, found[1].headings) == (A, ["Part 3"])


def test_noise_and_a_change_back_send_nothing_and_leave_nothing_behind(folder, index):
    folder.serve(A, article(EDITED), Change.UNCHANGED)
    late = Index(folder.path, 500)
    late.update()
    assert index.update() == []
    folder.serve(A, article(PARTS[:1]))
    folder.serve(A, article(PARTS))
    assert index.update() == []
    assert len(late.update()) == 2
    late.check()


def test_a_document_is_sent_once_the_converter_is_installed(folder, index, tmp_path, monkeypatch):
    def write_files():
        with open_crawl(folder.path) as crawl:
            return crawl.write_markdown(tmp_path / "files")

    folder.serve(A2, samples.pdf(samples.text("Hello")).decode("latin-1"), Change.NEW)
    with monkeypatch.context() as patch:
        patch.setattr(converter, "find_spec", lambda name: None)
        patch.setattr(converter, "_converters", {})
        assert (index.update(), write_files()["without text"]) == ([], 1)
    assert (told(index.update()), write_files()["added"]) == ([("added", "Hello")], 1)
    assert index.update() == []


def test_a_header_with_any_letters_stops_no_export():
    stored = responses.StoredPage(A, 200, {"\xffx": "1"}, b"", datetime.now(UTC))
    assert list(responses.as_document(stored).headers.values()) == [[b"1"]]


def test_a_better_extractor_resends_nothing_until_a_page_changes(folder, index, monkeypatch):
    split = chunks.split
    monkeypatch.setattr(chunks, "split", lambda *args: (c._replace(text=c.text.upper()) for c in split(*args)))
    Index(folder.path, 500).update()
    assert index.update() == []
    folder.serve(A, article(EDITED))
    folder.serve(A1, article(EDITED))
    index.update()
    index.check()


def test_other_fields_or_outer_headings_change_a_chunk_and_keep_its_id(folder, index):
    ids = set(index.rows)
    index.options = {"fields": {"first": "h2"}}
    assert {row.change for row in index.update()} == {"changed"}
    folder.serve(A, article(["<h1>Top</h1><p>Words.</p>", *PARTS]))
    assert [row.change for row in index.update()] == ["added", *["changed"] * 6]
    assert ids < set(index.rows)
    index.check()


def test_rows_of_an_unfinished_export_are_taken_back(folder, index):
    folder.serve(A, article(EDITED))
    with open_crawl(folder.path) as crawl, closing(crawl.chunks(500, since=index.mark)) as found:
        gone, new = islice(found, 2)
    with pytest.raises(CrawlError, match="was not finished"):
        index.read(crawl.mark)
    folder.serve(A, article(PARTS))
    assert [(row.id, row.change) for row in index.update()] == [(new.id, "removed"), (gone.id, "added")]


@pytest.mark.parametrize(("size", "rows"), [(500, 6), (0, 1)])
def test_a_page_whose_visits_were_deleted_is_removed(folder, size, rows):
    index = Index(folder.path, size, unique=True)
    index.update()
    folder.store.select("DELETE FROM visits WHERE url = 1")
    folder.commit()
    assert [(row.url, row.change) for row in index.update()] == [(A1, "removed")] * rows
    assert index.update() == []


def test_a_duplicate_takes_the_place_of_its_original_and_gives_it_back(folder):
    folder.serve(A2, article(PARTS), Change.NEW)
    folder.table.original[1:3] = 1
    folder.table.touch_all()
    folder.commit()
    index = Index(folder.path, unique=True)
    assert changes(index.update()) == {A: "added"}
    folder.start(2, "/$")
    assert changes(index.update()) == {A: "removed", A1: "added"}
    folder.start(3)
    folder.serve(A, article(PARTS), Change.UNCHANGED)
    assert changes(index.update()) == {A: "added", A1: "removed"}
    index.options = {}
    assert changes(index.update()) == {A1: "added", A2: "added"}

    plain = Index(folder.path)
    plain.update()
    shutil.rmtree(folder.path / "sent")
    for each in (index, plain):
        each.options = {"unique": True}
        assert changes(each.update()) == {A: "changed", A1: "removed", A2: "removed"}


def test_a_mark_for_other_rows_or_without_its_ledger_is_refused(folder, index):
    plain = Index(folder.path).read(None)[1]
    for size, mark, message in ((400, index.mark, "with --chunks 500"), (0, index.mark, "with --chunks 500")):
        with pytest.raises(CrawlError, match=message):
            Index(folder.path, size).read(mark)
    for since, message in ((plain, "without --chunks"), (1, "only a mark")):
        with pytest.raises(CrawlError, match=message):
            index.read(since)
    (file,) = (folder.path / "sent").glob("*.sqlite")
    file.write_bytes(b"damaged" * 1000)
    with pytest.raises(CrawlError, match=file.name):
        index.update()
    file.unlink()
    with pytest.raises(CrawlError, match="has been lost"):
        index.update()


def test_only_a_ledger_that_was_never_continued_expires(folder, index):
    index.update()
    Index(folder.path, 100).update()
    for file in (folder.path / "sent").iterdir():
        os.utime(file, (0, 0))
    Index(folder.path, 200).update()
    assert len(list((folder.path / "sent").iterdir())) == 2
    assert index.update() == []


def test_visited_since_refuses_to_judge_too_early(folder):
    for since, message in ((1, "has not ended"), (datetime.now(UTC), "visited nothing")):
        with pytest.raises(CrawlError, match=message):
            Index(folder.path, visited_since=since).update()
    assert len(Index(folder.path, visited_since="refresh").update()) == 2


def test_an_old_folders_stubs_and_patterns(folder):
    index = Index(folder.path)
    index.update()
    folder.serve(A, STUB.replace("url=/", "url=/2"))
    folder.notes["settings"] = {"deny": ["/1"]}
    folder.commit()
    folder.store.select("INSERT INTO meta VALUES ('run', '1')")
    folder.commit()
    assert changes(index.update()) == {A: "removed", A1: "removed"}
    assert index.read(None)[0] == Index(folder.path, 100).update() == []
    folder.start(2, "/1")
    assert index.update() == []


def test_a_pattern_holds_for_a_worker_that_is_away_and_for_no_other_crawl(tmp_path):
    with (
        closing(Folder(tmp_path / "worker-1")) as one,
        closing(Folder(tmp_path / "worker-2")) as two,
        closing(Folder(tmp_path / "worker-3", crawl="another")) as other,
    ):
        for folder, url in ((one, A), (two, B1), (other, A1), (two, B)):
            folder.serve(url, article(PARTS), Change.NEW)
        indexes = Index(tmp_path), Index(tmp_path, 500)
        for index in indexes:
            index.update()
        one.start(2, "/1")
        for index in indexes:
            assert changes(index.update()) == {B1: "removed"}
            assert index.update() == []


def test_the_columns_of_each_kind_of_export(folder, tmp_path, capsys):
    def rows(*args):
        assert export(folder.path, *args) == 0
        return capsys.readouterr().out

    released = "url change title status content_type size fetched_at run noindex duplicate_of detail text"
    plain = Index(folder.path).read(None)[0][0]
    assert " ".join(vars(plain)) == " ".join(asdict(plain)) == " ".join(json.loads(rows().splitlines()[0])) == released
    assert (plain.metadata, plain.fields) == (None, None)
    assert " ".join(json.loads(rows("--metadata").splitlines()[0])) == f"{released} metadata"

    options = "--chunks", 500, "--text", "markdown", "--format", "csv", "--mark-file", tmp_path / "mark"
    first = next(csv.DictReader(io.StringIO(rows(*options))))
    assert (json.loads(first["headings"]), first["text"][:9]) == (["Part 0"], "## Part 0")
    assert rows(*options) == "id,url,headings,text,change\n"


def test_a_damaged_file_counts_as_without_text_even_with_metadata(folder, capsys):
    folder.serve(A, "%PDF-1.4\nrubbish")
    assert export(folder.path, "--metadata") == 0
    assert "Warning: no text for 1 page (damaged). Detail: it was cut short" in capsys.readouterr().err


def test_progress_counts_the_pages(folder, monkeypatch):
    monkeypatch.setattr("crawlproject.results.export.extractor.PROGRESS_SECONDS", -1)
    calls = []
    Index(folder.path, 500, progress=lambda *counts: calls.append(counts)).update()
    assert calls == [(1, 2), (2, 2), (2, 2)]


@pytest.mark.parametrize("unique", [False, True])
def test_a_folder_of_markdown_files_follows_the_crawl(folder, tmp_path, capsys, unique):
    files = tmp_path / "files"
    assert export(folder.path, "--text", "markdown", "-o", f"{files}/", *["--unique"] * unique) == 0
    assert "2 added" in capsys.readouterr().err
    folder.serve(A, article(EDITED))
    folder.start(2, "/1")
    for outcomes in ({"changed": 1, "removed": 1}, {}):
        with open_crawl(folder.path) as crawl:
            assert crawl.write_markdown(files, unique=unique) == outcomes
    (file,) = files.rglob("*.md")
    assert "## Part 3\n\nSomething else." in file.read_text()
    file.write_text("mine")
    folder.serve(A, article(PARTS))
    assert export(folder.path, "--format", "markdown", "-o", files) == 1
    assert file.read_text() == "mine"
