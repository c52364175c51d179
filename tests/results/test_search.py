"""`scrapy results search`, on a site in many scripts, before and after a refresh."""

import argparse
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Event

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproject.commands._progress import Progress
from crawlproject.commands.results import Command
from crawlproject.formats.documents import converter
from crawlproject.results import CrawlError, open_crawl
from crawlproject.results.search import entries, index, ranking, search
from crawlproject.results.source import Source
from crawlproject.storage.folder import Folder
from tests.documents import files
from tests.retention.folders import visit
from tests.support import Reply, page, redirect
from tests.support.crawls import Crawls
from tests.support.server import Server, prose

# What a page says, and queries that find only that page.
SPELLINGS = {
    "اللُّغَةُ الْعَرَبِيَّةُ": ["اللغة العربية", "لغه عربيه", "بِاللُّغَةِ"],
    "وبالمكتبة أحـــمد": ["مكتبة", "للمكتبة", "احمد", "إحمد"],
    "التزام": ["الالتزام"],
    "کتاب‌های فارسی": ["کتاب های", "كتابهاي"],
    "שָׁלוֹם": ["שלום"],
    "我们使用Debian安装软件包。": ["软件", "安装软件包", "包", "debian", "软件安装", "使用debian"],
    "東京でラーメンを食べる": ["ラーメン", "ﾗｰﾒﾝ", "東京"],
    "서울에서 만나요": ["서울", "만나요"],
    "ฉันชอบกินข้าวผัด": ["ข้าวผัด", "ชอบ"],
    "हिन्दी किताब ज़रूर": ["किताब", "जरूर"],
    "Crème brûlée à Łódź, l’œuvre": ["creme brulee", "lodz", "oeuvre", "l'œuvre", "loeuvre"],
    "İSTANBUL IŞIK": ["istanbul", "ışık", "isik"],
    "ΟΔΥΣΣΕΎΣ": ["οδυσσευς"],
    "Straße Müller": ["STRASSE", "muller", "mueller"],
    "ＷＩＤＥ ٢٠٢٧ Acme™": ["wide", "2027", "۲۰۲۷", "acme"],
    "C++ e-mail crawlers": ["c++", "email", "e-mail", "crawler"],
    "C# wifi --force -static": ["C#", "wi-fi", "--force", "-static"],
}
FILLER = " ".join(f"w{n}" for n in range(2000))


def revision(canonical, words, title="Of plants"):
    return page(title=title, text=f'<link rel="canonical" href="{canonical}"><p>{words} {prose(words)}')


def routes():
    own = {f"/s{n}": page(text=f"{prose(n)}<p>{text}") for n, text in enumerate(SPELLINGS)}
    own |= {
        "/title": page(title="Green tea", text=FILLER + " <b>Sam</b>ovar boils. " + FILLER.upper()),
        "/text": page(text="Green tea, and more green tea. <script>unseen</script>"),
        "/apart": page(text="Tea is not always green."),
        "/popular": page(text="kettle one"),
        "/obscure": page(text="kettle two"),
        "/twin": page("/popular", text="mirrored " + prose("twin")),
        "/twin2": page("/popular", text="mirrored " + prose("twin")),
        "/permalink": revision("/moss", "moss"),
        "/old-moss": revision("/moss", "moss moss lichen", title="Moss"),
        "/older-moss": revision("/moss", "moss moss moss", title="Moss"),
        "/moss": revision("/moss", "moss"),
        "/fern": revision("/", "fern", title="Fern"),
        "/menu": page(
            text=f"<nav>sidebarword</nav><main><h1>Ivy</h1><p>{prose('ivy')}</main><footer>footword</footer>"
        ),
        "/manual": Reply(
            headers={"Content-Type": "application/pdf"}, body=files.pdf(files.text("Descale the boiler."))
        ),
        "/hidden": page(text='<meta name="robots" content="noindex">secret'),
        "/error": Reply(404, body=page(text="secret")),
        "/plain": Reply(headers={"Content-Type": "text/plain"}, body="a <unmarked> file"),
        "/escape": Reply(headers={"Content-Type": "text/plain"}, body="alarm \x1b[2J"),
        **{path: page("/popular", text=f"fleeting {prose(path)}") for path in ("/gone", "/moves", "/hides", "/edit")},
    }
    links = [(path, "") for path in own]
    return own | {
        "/": page(*links, ("/old", "Porcelain"), ("/fern", "Fern")),
        "/old": redirect("/cups"),
        "/cups": page(text="saucers"),
    }


def crawl_and_refresh(base):
    with closing(Crawls(base)) as crawl, closing(Server(routes())) as server:
        server.start()
        assert crawl(server.url()).status == 0
        shutil.copytree(crawl.folder, base / "before")
        hides = page(text='<meta name="robots" content="noindex">fleeting')
        server.routes |= {"/gone": Reply(410), "/moves": redirect("/text", 301), "/hides": hides}
        server.routes["/edit"] = page(("/apart", "Oolong"), text="rewritten")
        assert crawl(server.url(), CRAWL_MODE="refresh").status == 0


@pytest.fixture(scope="module")
def folders(once):
    """The folder after the crawl, and after a refresh."""
    base, _ = once(crawl_and_refresh)
    return base / "before", base / "crawl"


@pytest.fixture
def folder(folders, tmp_path):
    """A copy without an index."""
    return shutil.copytree(folders[0], tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))


def find(folder, query, **options):
    with closing(Source([folder])) as source:
        return search(source, query, **options)


def paths(folder, query, **options):
    return ["/" + hit.url.split("/", 3)[3] for hit in find(folder, query, **options)]


@pytest.fixture
def ask(capsys):
    def ask(*args, status=0):
        command, parser = Command(), argparse.ArgumentParser()
        command.settings = {"LOG_LEVEL": "INFO"}
        command.add_options(parser)
        opts, rest = parser.parse_known_args(["search", *map(str, args)])
        command.run(rest, opts)
        assert command.exitcode == status
        return capsys.readouterr()

    return ask


@pytest.mark.parametrize("text", SPELLINGS, ids=range(len(SPELLINGS)))
def test_any_spelling_finds_the_page_and_shows_its_own(folders, text):
    for query in SPELLINGS[text]:
        hits = find(folders[0], query)
        assert [text in hit.snippet for hit in hits] == [True], query


@pytest.mark.parametrize(
    "query", ["कुतुब", "京東", "ขาว", "unseen", "secret", "sidebarword", "footword", '"tea always"', '"crawler"']
)
def test_what_is_not_found(folders, query):
    assert paths(folders[0], query) == []


def test_title_order_importance_and_anchor_text_rank(folders, monkeypatch):
    assert paths(folders[0], "green tea") == ["/title", "/text", "/apart"]
    assert paths(folders[0], '"green tea"') == ["/title", "/text"]
    assert paths(folders[0], "kettle") == ["/popular", "/obscure"]
    assert paths(folders[0], "porcelain") == ["/cups", "/"]  # through a redirect
    monkeypatch.setattr(ranking, "MAX_SCORED", 1)
    assert paths(folders[0], "tea", limit=1) == ["/title"]


def test_the_canonical_page_comes_before_its_revisions(folders):
    first, *others = paths(folders[0], "moss")
    assert (first, sorted(others)) == ("/moss", ["/old-moss", "/older-moss"])
    assert paths(folders[0], "lichen") == ["/old-moss"]
    assert paths(folders[0], "moss lichen xyzzy")[0] == "/old-moss"
    assert paths(folders[0], "fern") == ["/fern", "/"]  # it names the home page


def test_a_document_is_searched_once_it_can_be_converted(folder, monkeypatch):
    notes = []
    with monkeypatch.context() as patch:
        patch.setattr(converter, "_LIBRARIES", ("not_installed",))
        patch.setattr(converter.Converter, "_is_running", lambda self: False)
        assert find(folder, "boiler", say=notes.append) == []
    assert ["[documents]" in note for note in notes] == [True]
    assert [hit.snippet for hit in find(folder, "boiler", say=pytest.fail)] == ["Descale the boiler."]


def test_copies_show_once_and_plain_text_is_read(folders):
    assert len(paths(folders[0], "mirrored")) == 1
    assert paths(folders[0], "unmarked") == ["/plain"]


def test_a_snippet_is_cut_around_the_words(folders):
    with open_crawl(folders[0]) as crawl:
        (hit,) = crawl.search("samovar")
    assert "w1999 Samovar boils. W0" in hit.snippet
    assert (hit.snippet[0], hit.snippet[-1], len(hit.snippet) < 160) == ("…", "…", True)


def test_without_all_the_words_the_pages_with_most_come_first(folders, ask):
    hits = find(folders[0], "always green xyzzy")
    assert [hit.missing for hit in hits] == [("xyzzy",), ("always", "xyzzy"), ("always", "xyzzy")]
    out, err = ask(folders[0], "kettle", "xyzzy")
    assert "No page has all the words" in err
    assert "Without: xyzzy" in out


@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from([*"\"'*^:(){}-+,\0 \udcff", "AND", "NOT", "NEAR(", "title:", "tea", "ال", "软"]) | st.text()
    )
)
def test_any_query_is_valid(folders, parts):
    find(folders[0], "".join(parts), say=pytest.fail)


@pytest.mark.parametrize(
    ("query", "hits"), [("tea " * 100_000, 3), ("软" * 100_000, 0), ("x" * 100_000, 0), (FILLER, 1)], ids=range(4)
)
def test_a_huge_query_is_valid(folders, query, hits):
    assert len(find(folders[0], query, say=pytest.fail)) == hits


def test_the_command(folder, folders, ask, monkeypatch):
    monkeypatch.setattr(Progress, "QUIET_SECONDS", 0)
    out, err = ask(folder, "green", "--format", "jsonl", "tea", "-n2")
    first, second = map(json.loads, out.splitlines())
    assert first["url"].endswith("/title")
    assert first["score"] > second["score"]
    assert err.startswith("Indexing: 0 of ")
    for words in (["-static"], ["-n", "1", "--force"], ["--", "-n", "--force"]):
        assert "C# wifi" in ask(folder, *words).out
    assert ask(folder, "alarm").out.endswith("alarm \\x1b[2J\n")
    assert ask(folder, "xyzzy") == ("", "No page matches.\n")
    assert "no word to search for" in ask(folder).err
    assert "no word to search for" in ask(folder, "", "*").err
    monkeypatch.chdir(folder.parent)
    (folder.parent / "kettle").mkdir()
    assert "kettle one" in ask(folder, "kettle", "one").out
    assert "rewritten" in ask(folder, folders[1], "rewritten").out


def test_a_refresh_updates_only_what_changed(folder, folders, tmp_path):
    assert len(paths(folder, "fleeting")) == 4
    later = shutil.copytree(folders[1], tmp_path / "later", ignore=shutil.ignore_patterns("cache"))
    shutil.copytree(folder / "cache", later / "cache")
    totals = set()
    assert paths(later, "fleeting", progress=lambda done, total: totals.add(total)) == []
    assert totals == {2}  # the edited page, and the one that it now describes
    assert paths(later, "rewritten") == ["/edit"]
    assert paths(later, "oolong") == ["/apart", "/edit"]


def test_an_interrupted_build_goes_on(folder, monkeypatch):
    totals = []

    def interrupt(done, total):
        totals.append(total)
        if len(totals) == 13:
            raise KeyboardInterrupt

    monkeypatch.setattr(index, "BATCH", 5)
    with pytest.raises(KeyboardInterrupt):
        find(folder, "tea", progress=interrupt)
    assert len(find(folder, "tea", progress=interrupt)) == 3
    assert totals[-1] == totals[0] - 10


def test_a_running_crawl_is_searched_as_far_as_it_has_come(crawl, serve, monkeypatch):
    late, last = Event(), Event()
    routes = {
        "/": page(("/late", "Owl"), text="early bird"),
        "/late": lambda _: late.wait(60) and page("/last", ("/", "Lark"), text="late bird"),
        "/last": lambda _: last.wait(60) and page(text="last bird"),
    }
    run = crawl.start(serve(routes).url())

    def finds(query, *expected):
        with suppress(CrawlError):
            return sorted(paths(crawl.folder, query)) == sorted(expected)

    monkeypatch.setattr(index, "GROWTH", 100)
    run.wait_until(lambda: finds("bird", "/"))
    with monkeypatch.context() as patch:
        patch.delattr(entries, "collect")  # a little growth does not make it read all links
        late.set()
        run.wait_until(lambda: finds("bird", "/", "/late"))
        assert finds("owl", "/", "/late") and finds("lark", "/late")
    last.set()
    run.wait()
    assert finds("bird", "/", "/late", "/last") and finds("lark", "/", "/late")


def test_readers_at_once_build_it_once(folder):
    steps = []
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: paths(folder, "tea", progress=lambda n, _: steps.append(n)), range(3)))
    assert [len(answer) for answer in answers] == [3, 3, 3]
    assert steps.count(0) == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b"junk" * 999, lambda b: b[: len(b) // 2], lambda b: b[:8192].ljust(len(b))]
)
def test_a_damaged_index_is_built_again(folder, damage):
    expected, file = find(folder, "tea"), folder / "cache" / "search.sqlite"
    file.write_bytes(damage(file.read_bytes()))
    assert find(folder, "tea") == expected


def test_a_read_only_folder_has_its_index_in_the_users_cache(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    access = os.access  # root may write anywhere
    monkeypatch.setattr(os, "access", lambda path, mode: str(folder) not in str(path) and access(path, mode))
    assert len(find(folder, "tea")) == 3
    assert [file.relative_to(tmp_path).parts[0] for file in tmp_path.rglob("search.sqlite")] == ["user"]


def test_without_the_archive_titles_are_searched_until_it_is_back(folder, ask):
    (folder / "archive").rename(folder / "away")
    out, err = ask(folder, "tea")
    assert out.count("http://") == 1
    assert "Restore the files" in err
    (folder / "away").rename(folder / "archive")
    assert len(find(folder, "tea", say=pytest.fail)) == 3


def test_nothing_to_search_names_the_next_step(tmp_path, ask):
    Folder(tmp_path / "new").close()
    assert "scrapy crawl web" in ask(tmp_path / "new", "tea", status=1).err
    assert "not a crawl folder" in ask(tmp_path / "none", "tea", status=1).err


def test_a_crawl_without_searchable_pages_suggests_a_command_that_can_be_pasted(tmp_path):
    visit(tmp_path / "my crawl", 0, {"http://a.test/": 404})
    with pytest.raises(CrawlError, match=r"Ask about one: scrapy results why '.*/my crawl' URL"):
        find(tmp_path / "my crawl", "word")
