"""DokuWiki, which all may read and only users edit, with a namespace for each topic.

A few articles are orphans. Only the wiki's own index lists them, and that page says nofollow.
"""

import gzip
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.sites import gateway, php
from benchmarks.sites.articles import FEATURED, FIRST_EDIT, TOPICS, Article, Revision
from tests.support.server import Reply, Request

ROOT = Path("/usr/share/dokuwiki")
PACKAGES = {"dokuwiki": f"{ROOT}/doku.php"} | php.PACKAGES
SEED = "/"
RECENT_CHANGES = 100
_DATA_FOLDERS = [
    "pages",
    "attic",
    "meta",
    "media",
    "media_attic",
    "media_meta",
    "cache",
    "index",
    "locks",
    "tmp",
    "log",
]
_SETTINGS = """<?php
$conf['title'] = 'Company Wiki';
$conf['license'] = 'cc-by-sa';
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
$conf['savedir'] = dirname(__DIR__) . '/data';
$conf['updatecheck'] = $conf['dnslookups'] = $conf['sitemap'] = 0;
"""
# Browsers' visits would index the pages. Without the index, no page has backlinks.
_INDEXER = f"""<?php
require __DIR__ . '/prepend.php';
define('DOKU_INC', '{ROOT}/');
define('NOSESSION', 1);
$_SERVER['HTTP_HOST'] = $_SERVER['REMOTE_ADDR'] = '127.0.0.1';
require DOKU_INC . 'inc/init.php';
foreach (json_decode(stream_get_contents(STDIN)) as $ID) idx_addPage($ID);
"""

Version = tuple[int, str, str]
"""The time, the author and the wikitext of a page's revision."""


def paths(article: Article) -> list[str]:
    names = _name(article), _name(article).replace(":", "%3A")
    return [f"/doku.php?id={name}{end}" for name in names for end in ("", "&do=")]  # "Show page" links end in &do=


@contextmanager
def site(folder: Path, articles: list[Article]) -> Iterator[Callable[[Request], Reply | None]]:
    _configure(folder)
    pages = _pages(articles)
    changes = [line for name, versions in pages.items() for line in _write_page(folder / "data", name, versions)]
    (folder / "data/meta/_dokuwiki.changes").write_text("".join(sorted(changes)[-RECENT_CHANGES:]))
    php.run(folder / "indexer.php", input=json.dumps(list(pages)).encode())
    with php.serving(ROOT, folder, f"-dauto_prepend_file={folder}/prepend.php") as scripts:

        def route(request: Request) -> Reply | None:
            if gateway.decoded_path(request).startswith(("/bin/", "/install.php")):
                return None
            return scripts(request)

        yield route


def _configure(folder: Path) -> None:
    for name in _DATA_FOLDERS:
        (folder / "data" / name).mkdir(parents=True)
    conf = folder / "conf"
    conf.mkdir()
    for shipped in ("plugins.php", "plugins.required.php", "manifest.json"):
        (conf / shipped).symlink_to(f"/etc/dokuwiki/{shipped}")
    (conf / "local.php").write_text(_SETTINGS)
    (conf / "users.auth.php").touch()
    (conf / "acl.auth.php").write_text("*\t@ALL\t1\n*\t@user\t8\n")
    (folder / "prepend.php").write_text("<?php define('DOKU_CONF', __DIR__ . '/conf/');")
    (folder / "indexer.php").write_text(_INDEXER)


def _pages(articles: list[Article]) -> dict[str, list[Version]]:
    pages = {_name(a): [(r.time, r.author, _wikitext(a, r, articles)) for r in a.revisions] for a in articles}
    for topic in TOPICS:
        # Lists that people keep miss some pages.
        listed = [_link(article) for number, article in enumerate(articles) if article.topic == topic and number % 5]
        pages[f"{topic.lower()}:start"] = [(FIRST_EDIT, "Alice", f"====== {topic} ======\n\n{_bullets(listed)}")]
    topics = _bullets([_topic_link(topic) for topic in TOPICS])
    featured = _bullets([_link(article) for article in articles[:FEATURED]])
    pages["start"] = [(FIRST_EDIT, "Alice", f"====== Company Wiki ======\n\n{topics}\nOften read:\n\n{featured}")]
    return pages


def _write_page(data: Path, name: str, versions: list[Version]) -> list[str]:
    """Write a page, its old versions and its change log. Return the log's lines."""
    stem, lines, size = name.replace(":", "/"), [], 0
    for part in ("pages", "attic", "meta"):
        (data / part / stem).parent.mkdir(exist_ok=True)
    for when, author, text in versions:
        (data / f"attic/{stem}.{when}.txt.gz").write_bytes(gzip.compress(text.encode()))
        action = "E" if lines else "C"  # edited or created
        lines.append(f"{when}\t127.0.0.1\t{action}\t{name}\t{author.lower()}\tUpdate\t\t{len(text) - size}\n")
        size = len(text)
    when, _, text = versions[-1]
    (data / f"pages/{stem}.txt").write_text(text)
    os.utime(data / f"pages/{stem}.txt", (when, when))
    (data / f"meta/{stem}.changes").write_text("".join(lines))
    return lines


def _wikitext(article: Article, revision: Revision, articles: list[Article]) -> str:
    first, second, *others = revision.paragraphs
    parts = [f"====== {article.title} ======", first, "===== Background =====", second]
    if others:
        parts += ["===== Details =====", *others]
    links = [_link(articles[number]) for number in article.links]
    links += [*(f"[[{title}]]" for title in article.wanted), _topic_link(article.topic)]
    return "\n\n".join([*parts, "===== See also =====", _bullets(links)])


def _name(article: Article) -> str:
    return f"{article.topic.lower()}:{article.slug.replace('-', '_')}"


def _link(article: Article) -> str:
    return f"[[{_name(article)}|{article.title}]]"


def _topic_link(topic: str) -> str:
    return f"[[{topic.lower()}:start|{topic}]]"


def _bullets(items: list[str]) -> str:
    return "".join(f"  * {item}\n" for item in items)
