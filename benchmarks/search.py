"""Whether a typed title finds its page, in the 26 languages of the Debian Administrator's Handbook."""

import unicodedata
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from benchmarks import rig
from crawlproject.results import pages
from crawlproject.results.search import search
from crawlproject.results.source import Source
from tests.support.nginx import Nginx

HANDBOOK = Path("/usr/share/doc/debian-handbook/html")


def typed(title: str, punctuation: str = " ") -> str:
    """Lower case, without punctuation, accents, hamzas or vowel marks. It shares no code with the index."""
    kept = []
    for char in unicodedata.normalize("NFD", title.lower()):
        kind = unicodedata.category(char)
        if kind[0] in "PS" or kind == "Cf":
            kept.append(punctuation)
        elif kind != "Mn" or char in "\u3099\u309a":  # nobody leaves out kana's voicing
            kept.append(char)
    return " ".join(unicodedata.normalize("NFC", "".join(kept)).split())


def ask(server: Nginx, languages: list[str], marks: tuple[str, ...]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Crawl some languages into one folder. Return each page's title, and each typed title's first three hits."""
    with rig.crawls() as crawls:
        seeds = [server.url(f"/{language}/index.html") for language in languages]
        rig.cpu_seconds(crawls.start(*seeds, CRAWL_SCOPE="prefix"))
        with closing(Source([crawls.folder])) as source:
            present = {page.url: page.title for page in pages.current(source) if page.title}
            queries = {typed(title, mark) for title in present.values() for mark in marks}
            return present, {query: [hit.url for hit in search(source, query, 3)] for query in queries}


def main() -> None:
    """Untranslated pages share their title with up to 25 others, of which only three can be in the first three."""
    if not HANDBOOK.is_dir():
        raise SystemExit("This needs: apt-get install debian-handbook")
    languages = sorted(path.name for path in HANDBOOK.iterdir())
    with rig.nginx(str(HANDBOOK)) as server:
        present, answers = ask(server, languages, (" ", ""))
        alone = {language: ask(server, [language], (" ",))[1] for language in languages}
    sharing, counts = defaultdict(set), defaultdict(Counter)
    for url, title in present.items():
        sharing[typed(title)].add(url)
    for url, title in present.items():
        query, language = typed(title), url.split("/")[3]
        is_own, hit = len(sharing[query]) == 1, url in answers[query]
        facts = {"pages": 1, "hit": hit, "own": is_own, "own hit": is_own and hit}
        facts["alone"] = url in alone[language][query]
        facts["joined"] = is_own and url in answers[typed(title, "")]
        facts["title"] = bool(sharing[query].intersection(answers[query]))
        for name in (language, "all"):
            counts[name].update(facts)
    print("| Language | Pages | Crawled alone | Together | A page of that title | Own title | found | joined |")
    print("|---" * 8 + "|")
    for name in (*languages, "all"):
        c = counts[name]
        every = (f"{c[key] / c['pages']:.1%}" for key in ("alone", "hit", "title"))
        own = (f"{c[key] / (c['own'] or 1):.1%}" for key in ("own hit", "joined"))
        print("|", " | ".join((name, f"{c['pages']:,}", *every, f"{c['own']:,}", *own)), "|")
    possible = sum(min(3, len(urls)) for urls in sharing.values()) / len(present)
    print(f"\nTogether, shared titles allow at most {possible:.1%}.\n", flush=True)


if __name__ == "__main__":
    main()
