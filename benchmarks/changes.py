"""Plants edits and noise in the pages of PostgreSQL's manual, and counts what change detection reports."""

import argparse
import random
import re
import time
from collections import Counter

from benchmarks import figures, rig
from crawlproject.formats.document import Document
from strategies.revisit.changes import Version, confirm, differs

START, DAY = 1_800_000_000, 86_400
WORD = re.compile(r"<p>[^<]*? ([a-z]{4,}) ")
ADVERTS = "warm socks cheap flights fresh bread fast cars good books fine wine green tea new shoes".split()  # noqa: SIM905
#: The table's rows, and their kinds of noise.
ROWS = {
    "None, clock, token, shuffled list": ("none", "clock", "token", "shuffle"),
    "Rotating advert": ("advert",),
    "Eight random links": ("selection",),
}


def noise(kind, rng, at):
    if kind == "clock":
        return time.strftime("Served %a, %d %b %Y %H:%M:%S", time.gmtime(at + 19_800))
    if kind == "token":
        return f"Request {rng.randbytes(12).hex()}"
    if kind == "advert":
        return f"<p><a href='//ads.test/{rng.getrandbits(32)}'>{' '.join(rng.sample(ADVERTS, 4))}</a>"
    if kind in ("shuffle", "selection"):
        numbers = rng.sample(range(8 if kind == "shuffle" else 100), 8)
        return "".join(f"<li><a href=/related/{n}>Related {n}</a>" for n in numbers)
    return ""


def trial(markup, kind, rng):
    """Return the edits that are reported. The noise stands right after the price, in its paragraph if it can."""
    word = rng.choice(list(WORD.finditer(markup)))

    def fetch(at, price="3.50", text=word[1]):
        planted = f"<p>It costs ${price} now. {noise(kind, rng, at)}</p>"
        page = markup[: word.start()] + planted + markup[word.start() : word.start(1)] + text + markup[word.end(1) :]
        return Version(Document("http://docs.test/a/b.html", page.encode(), "text/html").lines(), at)

    original, at = fetch(START), START + rng.uniform(1, 3) * DAY
    edits = {"nothing": {}, "price": {"price": "3.60"}, "word": {"text": "edited"}}
    reported = []
    for name, edit in edits.items():
        first, second = fetch(at, **edit), fetch(at + 1, **edit)
        if differs(original, first) and confirm(original, first, second)[0]:
            reported.append(name)
    return reported


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.changes", description=__doc__)
    parser.add_argument("--pages", type=int, default=200, help="default: %(default)s")
    texts = [file.read_text("utf-8") for file in sorted(rig.manual("light").glob("*.html"))]
    rng, rows = random.Random(0), []
    pages = rng.sample([text for text in texts if WORD.search(text)], parser.parse_args().pages)
    for name, kinds in ROWS.items():
        counts = Counter(edit for kind in kinds for markup in pages for edit in trial(markup, kind, rng))
        shares = (counts[edit] / len(kinds) / len(pages) for edit in ("price", "word", "nothing"))
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    figures.show(["Noise", "Price", "Word", "No edit"], rows)


if __name__ == "__main__":
    main()
