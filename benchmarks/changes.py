"""Plant edits, clocks and noise in real pages, and count what change detection reports.

python benchmarks/changes.py /usr/share/doc/postgresql-doc-15/html
"""

import argparse
import random
import re
import time
from collections import Counter
from pathlib import Path

from crawlproject.formats.document import Document
from strategies.revisit.changes import Version, confirm, differs, fingerprint

START, DAY = 1_800_000_000, 86_400
WORD = re.compile(r"<p>[^<]*? ([a-z]{4,}) ")
ADVERTS = "warm socks cheap flights fresh bread fast cars good books fine wine green tea new shoes".split()  # noqa: SIM905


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


def trial(markup, kind, rng, counts):
    """The noise stands right after the price: a clock or token in the same paragraph."""
    word = rng.choice(list(WORD.finditer(markup)))

    def fetch(at, price="3.50", text=word[1]):
        planted = f"<p>It costs ${price} now. {noise(kind, rng, at)}</p>"
        page = markup[: word.start()] + planted + markup[word.start() : word.start(1)] + text + markup[word.end(1) :]
        return Version(Document("http://docs.test/a/b.html", page.encode(), "text/html").lines(), at)

    original, at = fetch(START), START + rng.uniform(1, 3) * DAY
    edits = {"nothing": {}, "price": {"price": "3.60"}, "word": {"text": "edited"}}
    fetches = {name: (fetch(at, **edit), fetch(at + 1, **edit)) for name, edit in edits.items()}
    for kept, old in (("text", original), ("fingerprint", fingerprint(original))):
        for name, (first, second) in fetches.items():
            changed, learned = confirm(old, first, second) if differs(old, first) else (False, b"")
            counts[kind, kept, name] += changed
            if name == "nothing":
                counts[kind, kept, "again"] += differs(old, fetch(at + DAY), learned)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pages", type=int, default=200)
    options = parser.parse_args()
    bodies = [file.read_bytes() for file in sorted(options.folder.rglob("*.html"))]
    started = time.process_time()
    sizes = [
        len(fingerprint(Version(Document("http://docs.test/", body, "text/html").lines(), START))) for body in bodies
    ]
    each = (time.process_time() - started) / len(bodies)
    print(f"{len(bodies)} pages of {sum(map(len, bodies)) // len(bodies)} B:", end=" ")
    print(f"{each * 1000:.2f} ms for lines and a fingerprint of {sum(sizes) // len(sizes)} B")

    rng, counts = random.Random(0), Counter()
    pages = rng.sample([text for body in bodies if WORD.search(text := body.decode())], options.pages)
    print(f"Of {len(pages)}: reported after an edit of a price, of a word, of nothing; confirmed again the next day")
    for kind in ("none", "clock", "token", "advert", "shuffle", "selection"):
        for markup in pages:
            trial(markup, kind, rng, counts)
        for kept in ("text", "fingerprint"):
            print(f"{kind:10}{kept:12}", *(f"{counts[kind, kept, n]:4}" for n in ("price", "word", "nothing", "again")))


if __name__ == "__main__":
    main()
