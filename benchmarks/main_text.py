"""How well and how fast main text is found on domains that the model has not seen, beside trafilatura.

The shipped model was fitted on all the labelled pages, so this fits one in the same way without a fifth of the domains,
and scores it on those. ``python -m benchmarks.fit_main_text --cross-validate`` does so for each fifth, by page type.
"""

import argparse
import time
from collections.abc import Callable
from statistics import mean
from unittest.mock import patch

import trafilatura

from benchmarks import figures, labelled_pages, rig
from benchmarks import fit_main_text as fitting
from benchmarks.labelled_pages import LabelledPage, f1, our_text
from crawlproject.formats.html.main import model


def trafilatura_text(page: LabelledPage) -> str:
    return trafilatura.extract(page.body.decode()) or ""


def measure(find_text: Callable[[LabelledPage], str], pages: list[LabelledPage]) -> list[str]:
    """Return the F1 of all pages and of the articles, and the milliseconds for a page."""
    start = time.process_time()
    texts = list(map(find_text, pages))
    milliseconds = (time.process_time() - start) / len(pages) * 1000
    scores = [f1(text, page.main_text) for text, page in zip(texts, pages, strict=True)]
    of_articles = [score for score, page in zip(scores, pages, strict=True) if page.type == "article"]
    return [f"{mean(scores):.3f}", f"{mean(of_articles):.3f}", f"{milliseconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.main_text", description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only one page in N")
    unseen, examples = [], []
    for page in labelled_pages.read(rig.data(), parser.parse_args().every):
        if fitting.fold_of(fitting.domain_of(page), fitting.OUTER_FOLDS) == 0:
            unseen.append(page)
        elif example := fitting.example(page):
            examples.append(example)
    signs, openings = fitting.Terms(examples, fitting.name_terms), fitting.Terms(examples, fitting.text_terms)
    fitted = fitting.fit(examples, signs, openings)
    del examples, signs, openings  # or the garbage collector would walk them while pages are timed
    with patch.object(model, "shipped", lambda: fitted):
        ours = measure(our_text, unseen)
    rows = [["Ours", *ours], [f"trafilatura {trafilatura.__version__}", *measure(trafilatura_text, unseen)]]
    figures.show([f"{len(unseen)} pages", "F1", "F1, articles", "CPU ms"], rows)


if __name__ == "__main__":
    main()
