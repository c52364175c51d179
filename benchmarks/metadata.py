"""``export --metadata`` on the labelled pages: dates beside htmldate, structured data beside extruct, and authors."""

import argparse
import logging
from collections import Counter

import extruct
from htmldate import find_date

from benchmarks import figures, labelled_pages, rig
from benchmarks.labelled_pages import CONTENT_TYPE, LabelledPage, words
from crawlproject.formats.document import Document

SYNTAXES = {"json_ld": "json-ld", "microdata": "microdata", "opengraph": "opengraph"}  # ours to extruct's


def judge(page: LabelledPage) -> dict[str, bool]:
    """Return which labels the page has, and who gets them right."""
    markup, found = page.body.decode(), Document(page.url, page.body, CONTENT_TYPE).metadata()
    theirs = extruct.extract(markup, page.url, syntaxes=list(SYNTAXES.values()), errors="ignore")
    verdicts = {
        "pages": True,
        "our data": any(found[name] for name in SYNTAXES),
        "their data": any(theirs.get(name) for name in SYNTAXES.values()),
    }
    if page.author:
        verdicts |= {"authors": True, "our authors": words(found["author"] or "") == words(page.author)}
    if page.day:
        their_day = find_date(markup, original_date=True, url=page.url)
        our_day = (found["published"] or "")[:10]
        verdicts |= {"days": True, "our days": our_day == page.day, "their days": their_day == page.day}
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.metadata", description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only one page in N")
    logging.disable()
    counts = Counter()
    for page in labelled_pages.read(rig.data(), parser.parse_args().every):
        counts.update(name for name, holds in judge(page).items() if holds)

    def share(part: str, whole: str) -> str:
        return f"{counts[part] / counts[whole]:.1%}"

    rows = [
        ["Right day", share("our days", "days"), f"{share('their days', 'days')} (htmldate)"],
        ["Right author", share("our authors", "authors"), ""],
        ["Structured data found", share("our data", "pages"), f"{share('their data', 'pages')} (extruct)"],
    ]
    figures.show(["Metadata", "Ours", "Peer"], rows)


if __name__ == "__main__":
    main()
