"""Pages of a sound kind are judged by an excerpt, and that loses no duplicate and no trap."""

from random import Random

import pytest

from benchmarks import labelled_pages
from crawlproject.formats import warc
from crawlproject.formats.document import Document
from crawlproject.model import Flag
from crawlproject.results import open_crawl
from crawlproject.storage.archive import as_document
from strategies.duplicates.rules import Rule
from strategies.duplicates.signatures import digest, sign_title
from tests.duplicates import sites
from tests.duplicates.sites import HOME, article, html, link, paragraphs, split, words
from tests.duplicates.support import ORDERS, Crawl

ARTICLES = 60


COPIES = {
    "exact": article,
    "restyled": lambda n: article(n).replace("p>", "div>"),
    "reordered": lambda n: html(words(n, count=3), f'<img src="/{n}.jpg">{"".join(reversed(paragraphs(n)))}'),
    "edited": lambda n: article(n).replace("</main>", f"<p>{words('more', n, count=3)}</p></main>"),
    "renamed": lambda n: html(f"renamed {n}", "".join(paragraphs(n))),
    "canonical": lambda n: html(words(n, count=3), f'<link rel=canonical href="/a/{n}">{paragraphs(n)[0]}'),
}


def magazine(seed):
    """Articles, and then copies of some in the same folder. Any other address there gets a soft 404 that leads on."""
    rng = Random(seed)
    chosen = rng.sample(range(10, ARTICLES), 2 * len(COPIES))
    copies = {f"/a/{kind}-{n}": COPIES[kind](n) for kind, n in zip(2 * [*COPIES], chosen, strict=True)}

    def site(url):
        path, _ = split(url)
        name = path.removeprefix("/a/")
        if path == "/":
            return html("Home", "".join(link(f"/a/{n}", n) for n in range(ARTICLES)) + link("/a/more", "More"))
        if name == "more":
            return html("More", "".join(link(path, "Read") for path in [*copies, "/a/lost-x"]))
        if name.isdecimal():
            return article(int(name))
        return copies.get(path) or html(f"No {name}", f"<p>There is no {name}.</p>{link(f'{path}x', 'Try')}")

    return site


def verdicts(crawl):
    table, tables = crawl.frontier.table, crawl.store.dedup_tables
    return {
        url: (crawl.original(url), tables.similar(crawl.id(url)), table.has(crawl.id(url), Flag.NO_NEW_CONTENT))
        for url in crawl.fetched
    }


@pytest.mark.parametrize(("seed", "order"), list(enumerate(ORDERS)))
def test_every_page_is_judged_as_if_all_had_been_read_whole(seed, order):
    skimming, whole = (Crawl(magazine(seed), *order, skims=skims).run(500) for skims in (True, False))
    assert verdicts(skimming) == verdicts(whole)
    assert len(skimming.skimmed) > ARTICLES / 2 and not whole.skimmed
    assert sum(original is not None for original, _, _ in verdicts(skimming).values()) == 6
    assert len(skimming.fetched) < 120


@pytest.mark.parametrize("kind", sites.TRAPS)
def test_a_trap_whose_pages_have_titles_of_their_own_costs_no_more(kind):
    trap = sites.TRAPS[kind](0)

    def titled(url):
        page = trap(url)
        return page and page.replace("<title>", f"<title>{url} ")

    skimming, whole = (Crawl(titled, skims=skims).run(300) for skims in (True, False))
    assert len(skimming.fetched) <= len(whole.fetched) < 300


def test_an_endless_list_that_reshuffles_its_items_costs_no_more():
    def site(url):
        n = int(split(url)[0].rpartition("/")[2] or 0)
        items = "".join(f"<p>{words(item, count=14)}</p>" for item in Random(n).sample(range(100), 20))
        return html(f"Picks {n}", items + link(f"/picks/{n + 1}", "Next"))

    skimming, whole = (Crawl(site, "bfs", skims=skims).run(150) for skims in (True, False))
    assert skimming.skimmed and len(skimming.fetched) <= len(whole.fetched) < 150


def test_a_kind_whose_pages_are_all_read_again_is_seldom_skimmed():
    def site(url):
        _, kind, name = f"{split(url)[0]}/".split("/")[:3]
        if kind == "print":
            return html(words(int(name), count=3), "".join(paragraphs(int(name))))
        n = int(name or 0)
        return article(n) + link(f"/print/{n}", "Print") + link(f"/a/{min(n + 1, 99)}", "Next")

    assert 0 < len(Crawl(site, "bfs").run().skimmed) < 40


def proven(pages, path=None):
    """Return a crawl that has fetched enough articles to skim the next one. Its site also has these ``pages``."""
    pages = {"/": html("Home", "".join(link(f"/a/{n}", n) for n in range(12)))} | pages
    pages = {f"/a/{n}": article(n) for n in range(12)} | pages
    return Crawl(lambda url: pages.get(url.removeprefix(HOME)), "bfs", flying=2, path=path).run()


def test_a_page_that_was_read_again_just_before_a_kill_is_still_new_afterwards(tmp_path):
    late = html("Late", f"<div>{words(20)}</div>")
    crawl = proven({"/a/20": late, "/copy": late}, tmp_path / "state")
    crawl.begin("/a/20"), crawl.begin("/copy")
    assert crawl.id(f"{HOME}/a/20") in crawl.skimmed
    crawl.frontier.commit()
    lease = crawl.crash().frontier.lease()
    assert crawl.dedup.reader.read(lease, Document(lease.url, late.encode(), "text/html").content(), []).is_novel


def test_a_skimmed_page_refutes_the_rule_of_a_variant_that_was_in_flight_beside_it():
    earlier = {"/a/0?v=1": article(0)} | {f"/a/{n}?v=1": article(n) for n in range(30, 34)}
    crawl = proven(earlier | {"/a/20?v=1": article(20), "/a/20?v=2": article(21)})
    for path in earlier:
        crawl.begin(path)()
    for finish in [crawl.begin("/a/20?v=1"), crawl.begin("/a/20?v=2")]:
        finish()
    assert crawl.id(f"{HOME}/a/20?v=2") in crawl.skimmed
    assert crawl.store.dedup_tables.get(digest("shape", HOME, "/a/#", "v"), Rule).refuted


def test_a_skimmed_page_is_found_by_as_many_near_copies_as_any_other():
    text = "".join(f"<p>{words(i, count=60)}</p>" for i in "ab")
    crawl = proven({"/a/20": html("Short", text)} | {f"/{n}": html("Short", f"{text}<p>{n}</p>") for n in "xy"})
    for path in ("/a/20", "/x", "/y"):
        crawl.begin(path)()
    original = crawl.id(f"{HOME}/a/20")
    assert original in crawl.skimmed
    assert [crawl.store.dedup_tables.similar(crawl.id(f"{HOME}/{n}")) for n in "xy"] == [original, original]


def test_another_workers_skimmed_page_is_no_original_since_its_links_are_unknown():
    text = "".join(paragraphs(20))
    crawl = proven({"/other": html("Same", text + link("/only-here", "On"))})
    crawl.begin("/a/20")  # any URL without a visit will do
    theirs = crawl.id(f"{HOME}/a/20")
    crawl.skimmed[theirs] = html("Same", text + link("/elsewhere", "On")).encode(), "text/html"
    crawl.dedup.borrow(theirs, sign_title(b"Same"))
    crawl.begin("/other")()
    assert crawl.store.dedup_tables.signature(theirs).is_current
    assert crawl.original(f"{HOME}/other") is None


def test_an_archived_copy_is_read_by_its_last_content_type_as_the_response_was():
    headers = [(b"Content-Type", b"text/plain"), (b"Content-Type", b"text/html; charset=koi8-r")]
    assert as_document(warc.Exchange(HOME, 0.0, 200, headers, b""), HOME).content_type == "text/html; charset=koi8-r"


def test_an_excerpt_of_a_real_page_has_only_blocks_that_the_whole_has(data):
    blocks = found = 0
    for page in labelled_pages.read(data, 15):
        document = Document("http://a.test/", page.body, "text/html; charset=utf-8")
        excerpt, whole = document.excerpt(), document.content()
        assert (excerpt.title, excerpt.canonical) == (whole.title, whole.canonical)
        blocks += len(excerpt.prose)
        found += sum(block in whole.prose for block in excerpt.prose)
    assert found >= 0.99 * blocks > 200  # the rest are paragraphs in links


@pytest.mark.parametrize("is_archive_lost", [False, True])
def test_a_later_run_finds_a_skimmed_original_in_the_archive(serve, crawl, is_archive_lost):
    pages = {"/": html("Home", "".join(link(f"/a/{n}", n) for n in range(10)) + link("/a/copy", "Copy"))}
    pages |= {f"/a/{n}": article(n) for n in range(10)} | {"/a/copy": COPIES["restyled"](8)}
    server = serve(pages)
    run = crawl(server.url(), CRAWL_STRATEGY="bfs", CRAWL_MAX_PAGES=11)
    with open_crawl(run.folder) as results:
        assert len(list(results.pages())) == 11
    if is_archive_lost:
        for file in run.folder.rglob("*.warc.gz"):
            file.unlink()
    run = crawl(server.url(), CRAWL_STRATEGY="bfs")
    assert run.status == 0, run
    original = None if is_archive_lost else server.url("/a/8")
    assert [(item["url"], item["duplicate_of"]) for item in run.items] == [(server.url("/a/copy"), original)]
