"""MediaWiki on SQLite, as its installer sets it up, with histories, categories and talk pages."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

from benchmarks.sites import php
from benchmarks.sites.articles import AUTHORS, FEATURED, FIRST_EDIT, TAGS, TOPICS, Article, Revision
from tests.support.server import Reply, Request

ROOT = Path("/usr/share/mediawiki")
PACKAGES = php.PACKAGES | {
    "mediawiki": f"{ROOT}/index.php",
    "php-sqlite3": "/usr/lib/php/*/pdo_sqlite.so",
    "php-intl": "/usr/lib/php/*/intl.so",
    "php-mbstring": "/usr/lib/php/*/mbstring.so",
}
SEED = "/"
MIN_COMMENTS = 3
"""An article with fewer has no talk page."""
_SETTINGS = """
$wgServer = 'http://' . ( $_SERVER['HTTP_HOST'] ?? '127.0.0.1' );
$wgUsePathInfo = true;  # as under Apache's mod_php
$wgCacheDirectory = __DIR__ . '/cache';
$wgTmpDirectory = __DIR__ . '/tmp';
$wgUploadDirectory = __DIR__ . '/images';
$wgPingback = $wgUseInstantCommons = $wgEnableEmail = false;
$wgJobRunRate = 0;
"""


def paths(article: Article) -> list[str]:
    name = article.title.replace(" ", "_")
    return [f"/index.php/{name}", f"/index.php?title={name}"]


@contextmanager
def site(folder: Path, articles: list[Article]) -> Iterator[Callable[[Request], Reply | None]]:
    _install(folder)
    dump = folder / "dump.xml"
    pages = "".join(_pages(articles))
    dump.write_text(f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11">{pages}</mediawiki>')
    _maintain(folder, "importDump.php", "--username-prefix=old", dump)
    _maintain(folder, "edit.php", "-u", "Alice", "Main Page", input=_home(articles).encode())
    _maintain(folder, "rebuildrecentchanges.php")
    _maintain(folder, "initSiteStats.php", "--update")
    _maintain(folder, "runJobs.php")
    with php.serving(ROOT, folder, MW_CONFIG_FILE=str(folder / "LocalSettings.php")) as route:
        yield route


def _maintain(folder: Path, script: str, *arguments: object, **options) -> None:
    env = os.environ | {"MW_CONFIG_FILE": str(folder / "LocalSettings.php")}
    php.run(ROOT / "maintenance" / script, *arguments, env=env, **options)


def _install(folder: Path) -> None:
    for name in ("cache", "tmp", "images"):
        (folder / name).mkdir()
    password = secrets.token_hex()  # nobody logs in
    database = ["--dbtype=sqlite", f"--dbpath={folder}/db", "--dbname=wiki"]
    wiki = [f"--confpath={folder}", "--scriptpath=", "--server=http://127.0.0.1", "--skins=Vector"]
    _maintain(folder, "install.php", *database, *wiki, f"--pass={password}", "Company Wiki", "Admin")
    with (folder / "LocalSettings.php").open("a") as settings:
        settings.write(_SETTINGS)
    for name in AUTHORS:
        _maintain(folder, "createAndPromote.php", name, password)


def _home(articles: list[Article]) -> str:
    topics = "".join(f"* [[:Category:{topic}|{topic}]]\n" for topic in TOPICS)
    featured = "".join(f"* [[{article.title}]]\n" for article in articles[:FEATURED])
    return f"Welcome to the company wiki.\n\n== Topics ==\n{topics}\n== Often read ==\n{featured}"


def _pages(articles: list[Article]) -> Iterator[str]:
    """Yield the XML of each page, in MediaWiki's export format."""
    for topic in TOPICS:
        yield _page(f"Category:{topic}", _revision(FIRST_EDIT, "Alice", f"All our notes about {topic.lower()}."))
    for tag in TAGS:
        yield _page(f"Category:{tag.capitalize()}", _revision(FIRST_EDIT, "Alice", f"Notes that are marked {tag}."))
    for article in articles:
        revisions = [_revision(r.time, r.author, _wikitext(article, r, articles)) for r in article.revisions]
        yield _page(article.title, *revisions)
        if len(article.comments) >= MIN_COMMENTS:
            talk = "\n\n".join(f"{text} [[User:{author}|{author}]]" for author, text in article.comments)
            yield _page(f"Talk:{article.title}", _revision(article.revisions[-1].time + 600, "Bruno", talk))


def _page(title: str, *revisions: str) -> str:
    return f"<page><title>{escape(title)}</title>{''.join(revisions)}</page>\n"


def _revision(when: int, author: str, text: str) -> str:
    return (
        f"<revision><timestamp>{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(when))}</timestamp>"
        f"<contributor><username>{author}</username></contributor><comment>Update</comment>"
        f"<model>wikitext</model><format>text/x-wiki</format><text>{escape(text)}</text></revision>"
    )


def _wikitext(article: Article, revision: Revision, articles: list[Article]) -> str:
    first, second, *others = revision.paragraphs
    parts = [first, "== Background ==", second]
    if others:
        parts += ["== Details ==", *others]
    titles = [articles[number].title for number in article.links] + article.wanted
    links = "\n".join(f"* [[{title}]]" for title in titles)
    categories = "\n".join(f"[[Category:{name.capitalize()}]]" for name in [article.topic, *article.tags])
    return "\n\n".join([*parts, "== See also ==", links, categories])
