"""The folder of Markdown files that mirrors a site."""

import json
import random
import re
import shutil
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pytest

from crawlproject.model import CrawlError
from crawlproject.results.export.mirror.names import path_of
from crawlproject.results.export.mirror.updating import sync

SITE = "https://a.test"


class Crawl:
    """A log of changes, whose marks are positions in it."""

    def __init__(self, **pages):
        self.log, self.asked = [], []
        for name, text in pages.items():
            self.set(f"/{name}", text)

    def set(self, path, text, **facts):
        change = "removed" if text is None else "changed"
        row = {"url": SITE + path, "change": change, "title": "T", "detail": "", "text": text, **facts}
        self.log.append(SimpleNamespace(**row))

    def pages(self, since):
        self.asked.append(since)
        if int(since or 0) > len(self.log):
            raise CrawlError("That mark is from a later state.")
        latest = {row.url: row for row in self.log[int(since or 0) :]}
        yield from (row for row in latest.values() if since or row.change != "removed")

    def sync(self, folder, options=""):
        return sync(self.pages, lambda: str(len(self.log)), options, folder)


def listing(folder):
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: path.is_file() and path.read_bytes() for name, path in paths.items() if name[0] != "."}


@pytest.mark.parametrize(
    ("url", "pattern"),
    [
        ("https://a.test/", "a.test/index.md"),
        ("https://a.test/docs/intro", "a.test/docs/intro.md"),
        ("https://a.test/docs/", "a.test/docs/index.md"),
        ("https://a.test/v1.2/a.html", "a.test/v1.2/a.html.md"),
        ("http://a.test:8080/caf%C3%A9", "a.test+8080+http/café.md"),
        ("https://a.test/wiki/Main_Page", "a.test/wiki/Main_Page~*.md"),
        ("https://a.test/list?page=2", "a.test/list-page=2~*.md"),
        ("https://a.test/nul.txt", "a.test/_nul.txt~*.md"),
    ],
)
def test_names_are_readable(url, pattern):
    assert re.sub(r"~\w{12}", "~*", path_of(url)) == pattern


def test_names_are_safe_and_never_shared():
    rng = random.Random(1)
    origins = [SITE, "http://a.test", "https://a.test:81", "https://[::1]", "https://..", "https://con", "x:", ""]
    origins += ["https://a.test+81", "https://" + "a." * 120]
    pieces = ["/", "/", "/", "a", "A", "%61", ".", "..", "%2e", "%2F", "%5C", "\\", "%00", ".md", ".html", "index", "?"]
    pieces += ["#", "con", "COM1", "%20", "%C3%A9", "e%CC%81", "%c3%a9", "é", "%C4%B1", "i", "%FF", ":", "*", "~", "-"]
    pieces += ["x" * 95, "%E4%B8%AD" * 60, "/b" * 150, "%EF%BC%8F", "\ud800"]
    urls = {rng.choice(origins) + "/" + "".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(4_000)}
    files, folders = set(), set()
    for url in urls:
        path = path_of(url)
        assert len(path) <= 200
        for name in path.split("/"):
            assert re.fullmatch(r'[^\x00-\x20<>:"\\|?*.-][^\x00-\x20<>:"\\|?*]*(?<!\.)', name), url
            assert len(name.encode()) <= 255
            assert name.split(".")[0].lower() not in ("con", "com1")
        folded = Path(unicodedata.normalize("NFKD", path).upper())
        files.add(folded)
        folders.update(folded.parents)
    assert len(files) == len(urls)
    assert not files & folders


def test_front_matter_keeps_text_on_its_line(tmp_path):
    crawl, title = Crawl(), 'a: "b"\n---\n<i>\u2028\x85é'
    crawl.set("/a", "# A", title=title, metadata={"on": [1.5, None]}, fields={"price": "no"})
    crawl.sync(tmp_path)
    start, _, *facts, end, blank, text = (tmp_path / "a.test/a.md").read_text().splitlines()
    assert (start, end, blank, text) == ("---", "---", "", "# A")
    assert {name: json.loads(value) for name, value in (line.split(": ", 1) for line in facts)} == {
        "url": f"{SITE}/a",
        "title": title,
        "metadata": {"on": [1.5, None]},
        "fields": {"price": "no"},
    }


def test_a_later_export_reads_and_writes_only_changes(tmp_path):
    crawl = Crawl(a="1", b="2", **{"c/d/e": "3"})
    assert crawl.sync(tmp_path) == {"added": 3}
    before = (tmp_path / "a.test/a.md").stat()
    crawl.set("/b", "new")
    crawl.set("/c/d/e", None)
    assert crawl.sync(tmp_path) == {"changed": 1, "removed": 1}
    assert crawl.sync(tmp_path, "other options") == {"unchanged": 2}
    assert crawl.asked == [None, "3", None]
    assert sorted(listing(tmp_path)) == ["a.test", "a.test/a.md", "a.test/b.md"]
    assert (tmp_path / "a.test/a.md").stat().st_ino == before.st_ino


def test_the_users_files_stay(tmp_path, caplog):
    folder, outside = tmp_path / "out", tmp_path / "outside"
    crawl = Crawl(edited="1", copied="2")
    crawl.sync(folder)
    site = folder / "a.test"
    outside.mkdir()
    (site / "linked").symlink_to(outside)
    (site / "link.md").symlink_to(outside / "target")
    (site / "mine.md").write_text("mine")
    (site / "edited.md").write_bytes((site / "edited.md").read_bytes() + b"a note")
    shutil.copy(site / "copied.md", site / "copy.md")
    before = listing(folder)
    for path in ("/linked/a", "/link", "/mine", "/edited"):
        crawl.set(path, "new")
    assert crawl.sync(folder) == crawl.sync(folder) == {"blocked": 4}
    assert "a.test/mine.md is not written" in caplog.text
    assert listing(folder) == before
    assert not listing(outside)

    (site / "mine.md").unlink()
    crawl.set("/edited", None)
    assert crawl.sync(folder) == {"added": 1, "unchanged": 1, "blocked": 2}
    assert set(listing(folder)) == set(before)


def test_a_page_that_cannot_be_read_keeps_its_file_and_is_tried_again(tmp_path):
    crawl = Crawl(a="1")
    crawl.sync(tmp_path)
    crawl.set("/a", None, change="changed", detail="unreadable: no such file")
    assert crawl.sync(tmp_path) == {"unreadable": 1}
    crawl.log[-1].text = "2"
    assert crawl.sync(tmp_path) == {"changed": 1}


def test_two_exports_do_not_share_a_folder(tmp_path):
    with pytest.raises(CrawlError, match="Another export"):
        sync(lambda since: Crawl().sync(tmp_path), lambda: "0", "", tmp_path)


def interrupted(crawl, folder, rows):
    def pages(since):
        yield from list(crawl.pages(since))[:rows]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sync(pages, lambda: str(len(crawl.log)), "", folder)


def test_the_folder_equals_a_fresh_export_whatever_happened(tmp_path):
    rng, crawl, folder = random.Random(2), Crawl(), tmp_path / "kept"
    paths = ["/", "/a", "/a/", "/A", "/a.md/b", "/a/b/c", "/a?b", "/d/e"]

    def edit():
        for _ in range(3):
            crawl.set(rng.choice(paths), rng.choice([None, "1", "2"]))

    crawl.sync(folder)
    for step in range(30):
        edit()
        file = min(folder.rglob("*.md"), key=str, default=None)
        match step % 6:
            case 0:
                interrupted(crawl, folder, 2)
                edit()
            case 1 if file:
                file.unlink()
            case 2 if file:
                file.write_bytes(b"")
            case 3:
                shutil.rmtree(folder / ".crawlproject")
            case 4:
                (folder / ".crawlproject/mirror.sqlite").write_bytes(b"damaged" * 100)
            case 5:
                del crawl.log[-5:]  # a backup is restored
        crawl.sync(folder)
        crawl.sync(tmp_path / str(step))
        assert listing(folder) == listing(tmp_path / str(step)), step
