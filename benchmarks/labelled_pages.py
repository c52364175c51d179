"""Real pages whose main text is known, and the score of a text against it.

They are the development split of WCXB (Murrough Foley, 2026, CC-BY-4.0), in ``pages`` under ``CRAWL_TEST_DATA``.
No URL in them is ever requested.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crawlproject.formats import blocks
from crawlproject.formats.document import Document
from crawlproject.formats.extraction import Wanted, extract

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CONTENT_TYPE = "text/html; charset=utf-8"


class LabelledPage(NamedTuple):
    url: str
    type: str
    body: bytes
    main_text: str
    author: str
    day: str
    """Of publication, as in 2024-01-31. Like the author, it is empty if the page has none."""


def read(data: Path, every: int = 1) -> Iterator[LabelledPage]:
    """Yield the pages in the folder of test data, or one in ``every`` of them."""
    for file in sorted((data / "pages").glob("*.jsonl.zst")):
        with zstd.open(file) as lines:
            for number, line in enumerate(lines):
                if number % every == 0:
                    row = json.loads(line)
                    body = row["html"].encode(errors="replace")
                    text, author, date = (row[label] or "" for label in ("main_content", "author", "publish_date"))
                    yield LabelledPage(row["url"], row["type"], body, text, author, date[:10])


def our_text(page: LabelledPage) -> str:
    """Return the main text that an export gives for a page."""
    return blocks.join(extract(Document(page.url, page.body, CONTENT_TYPE), Wanted()).blocks or ())


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def f1(found: str, expected: str) -> float:
    """Return the F1 between two texts' bags of words."""
    ours, theirs = Counter(words(found)), Counter(words(expected))
    if not ours and not theirs:
        return 1.0
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())
