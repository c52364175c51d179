"""The articles that fill every application. Their text comes from Debian's copy of PostgreSQL's manual."""

import html
import random
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")
PACKAGES = {"postgresql-doc-15": f"{MANUAL}/index.html"}
DAY = 86400
# DokuWiki says noindex for five days after an edit, so the latest revision is older than that.
LAST_EDIT = (int(time.time()) // DAY - 6) * DAY
FIRST_EDIT = LAST_EDIT - 730 * DAY
FEATURED = 8
"""How many articles a wiki's home page links to."""
TOPICS = [
    *("Operations", "Security", "Storage", "Queries", "Networking"),
    *("Backups", "Tuning", "Clients", "Upgrades", "Monitoring"),
]
TAGS = [
    *("howto", "reference", "draft", "policy", "audit", "billing", "cloud", "legacy", "linux", "windows"),
    *("outage", "planning", "training", "vendor", "checklist", "review", "design", "testing", "support", "onboarding"),
]
AUTHORS = ["Alice", "Bruno", "Chen", "Dara", "Emeka", "Farah"]


class Revision(NamedTuple):
    time: int
    author: str
    paragraphs: list[str]


@dataclass(frozen=True)
class Article:
    title: str
    topic: str
    tags: list[str]
    revisions: list[Revision]
    """The oldest first."""
    links: list[int]
    """The indexes of the articles that it links to."""
    wanted: list[str]
    """The titles of the pages that it links to and nobody has written."""
    comments: list[tuple[str, str]]
    """Each has an author and a text."""

    @property
    def slug(self) -> str:
        return self.title.lower().replace(" ", "-")


def make_articles(count: int) -> list[Article]:
    """Return *count* articles with no paragraph in common. Only their dates differ from one day to the next."""
    texts = list(_read_manual())
    if count > len(texts):
        raise SystemExit(f"{MANUAL} has text for only {len(texts)} articles.")
    rng = random.Random(1)
    return [_make_article(rng, number, count, *text) for number, text in enumerate(rng.sample(texts, count))]


def _make_article(rng: random.Random, number: int, count: int, title: str, paragraphs: list[str]) -> Article:
    code_name = "zq" + "".join(rng.choice("bdfgklmnprst") + rng.choice("aeiou") for _ in range(4))
    times = sorted(LAST_EDIT + DAY - rng.randrange(DAY, 730 * DAY) for _ in range(rng.choice([1, 2, 2, 3, 4])))
    return Article(
        title=title,
        topic=rng.choice(TOPICS),
        tags=rng.sample(TAGS, rng.randint(1, 3)),
        revisions=[
            Revision(when, rng.choice(AUTHORS), _revise(paragraphs, code_name, age=len(times) - later))
            for later, when in enumerate(times, 1)
        ],
        links=sorted({int(count * rng.random() ** 2) for _ in range(rng.randint(1, 5))} - {number}),
        wanted=[f"Planned note {number}"] if rng.random() < 0.1 else [],
        comments=[_make_comment(f"{number} {n}", paragraphs) for n in range(rng.choice([0, 0, 0, 1, 2, 5]))],
    )


def _revise(paragraphs: list[str], code_name: str, age: int) -> list[str]:
    """Return the text as it was *age* revisions ago. Each revision adds a paragraph and changes a number."""
    first, second, *others = paragraphs[: max(2, len(paragraphs) - age)]
    second += f" Our code name for this is {code_name} here. The team reviews this advice every {30 - age} days."
    return [first, second, *others]


def _make_comment(seed: str, paragraphs: list[str]) -> tuple[str, str]:
    rng = random.Random(seed)
    one, two, three = rng.sample(re.findall("[a-z]{5,}", " ".join(paragraphs)), 3)
    return rng.choice(AUTHORS), f"Could someone explain {one} and {two}? We had trouble with {three} last week."


def _read_manual() -> Iterator[tuple[str, list[str]]]:
    """Yield the title and the paragraphs of each page that has enough plain prose."""
    seen = set()
    for path in sorted(MANUAL.glob("*.html")):
        page = path.read_text("utf-8")
        heading = html.unescape(re.search("<title>(.*?)</title>", page, re.S)[1])
        title = " ".join(re.findall("[A-Za-z]{2,}", heading))
        paragraphs = []
        for markup in re.findall("<p>(.*?)</p>", page, re.S):
            text = " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())
            if _is_plain(text) and text not in seen:
                seen.add(text)
                paragraphs.append(text)
        if len(paragraphs) < 4 or path.name.startswith("release"):
            continue
        if 5 < len(title) < 50 and title.lower() not in seen:
            seen.add(title.lower())
            yield title[0].upper() + title[1:], paragraphs[:9]


def _is_plain(text: str) -> bool:
    """Say whether a paragraph has a usual length, and nothing that a wiki would take for markup."""
    if not 150 < len(text) < 900 or "--" in text or ".." in text:
        return False
    return bool(re.fullmatch(r"[A-Z][A-Za-z0-9 ,.;()-]+\.", text))
