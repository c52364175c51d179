"""Seeds as people type and save them: a few URLs, a list in a text file, a spreadsheet's CSV, or a sitemap.

A file's layout is judged from its first lines, and the rest streams. A line that cannot be read is handed
back with its number, never guessed at.
"""

from collections.abc import Iterator
from itertools import chain

from crawlproject.formats.seeds.files import SeedError, as_path, from_file
from crawlproject.formats.seeds.lines import BadSeed, as_seed, shown, split_items, unwrap

__all__ = ["BadSeed", "SeedError", "read"]


def read(source: str) -> Iterator[str | BadSeed]:
    """The seeds in `source`, which is URLs or host names between commas or spaces, or a file's path.

    Seeds are absolute http(s) URLs, with their credentials. `SeedError` is raised by this call, not later.
    """
    source = unwrap(source)
    if not source.strip(", "):
        raise SeedError("No seeds were given: pass URLs separated by commas, or the path of a file.")
    if path := as_path(source):
        seeds = from_file(path)
        # Starting the generator opens and checks the file, and makes sure that it will be closed.
        first = next(seeds, None)
        if first is None:
            raise SeedError(f"The seed file {shown(str(path))} holds no URLs.")
        return chain([first], seeds)
    return (as_seed(item, number) for number, item in enumerate(split_items(source), 1))
