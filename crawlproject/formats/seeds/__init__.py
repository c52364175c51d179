"""Seeds as people type and save them: a few URLs, a list in a text file, a CSV, JSON or XML feed, or a sitemap.

A file's layout is chosen from its first lines, and seeds are yielded one by one. A line that cannot be read is
reported with its number, never guessed at.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from crawlproject.formats.seeds.files import SeedError, as_path, from_file
from crawlproject.formats.seeds.lines import BadSeed, as_seed, shown, split_items, with_warning
from crawlproject.formats.textfiles import unwrap

__all__ = ["BadSeed", "SeedError", "read"]


def read(source: str | Path | Iterable[str]) -> Iterator[str | BadSeed]:
    """Return the seeds in ``source``: a list of URLs, a file's path, or text with URLs between commas or spaces.

    Seeds are absolute http(s) URLs, with their credentials. An item of a list is never split.
    ``SeedError`` is raised by this call, not during iteration.
    """
    if isinstance(source, Iterable) and not isinstance(source, str):
        items = [unwrap(str(item)) for item in source]
        if len(items) == 1 and (path := as_path(items[0])):
            return _read_file(path)
        return (as_seed(item, number) for number, item in enumerate(items, 1) if item)
    text = unwrap(str(source))
    if not text.strip(", "):
        raise SeedError("No seeds were given: pass URLs separated by commas, or the path of a file.")
    if path := as_path(text):
        return _read_file(path)
    numbered = enumerate(split_items(text), 1)
    return chain.from_iterable(with_warning(as_seed(item, number), number) for number, item in numbered)


def _read_file(path: Path) -> Iterator[str | BadSeed]:
    seeds = from_file(path)
    # Starting the generator opens and checks the file, and makes sure that it will be closed.
    first = next(seeds, None)
    if first is None:
        raise SeedError(f"The seed file {shown(str(path))} holds no URLs.")
    return chain([first], seeds)
