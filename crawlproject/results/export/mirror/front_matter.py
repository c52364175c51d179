"""Writes a page's file: YAML front matter, with a checksum that shows that we wrote it, and then the text."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import IO

from xxhash import xxh3_64

from crawlproject.results.export.rows import ExportedPage

MAX_SIMPLE_KEY = 1_000  # YAML 1.2 §7.4.2 allows 1,024 characters.

_START = b"---\n"
_CHECKSUM = re.compile(rb'checksum: "([0-9a-f]{16})"\r?\n')
# What YAML forbids or reads as a line break, and the "<" that a viewer without front matter would read as HTML.
_UNSAFE = re.compile(r"[<\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def of_page(page: ExportedPage, path: str) -> tuple[bytes, str]:
    """Return a page's file and its checksum."""
    facts = {name: getattr(page, name, None) for name in ("url", "title", "metadata", "fields")}
    front_matter = "".join(f"{name}: {_yaml(value)}\n" for name, value in facts.items() if value is not None)
    text = (page.text or "").replace("\r\n", "\n").removesuffix("\n")
    rest = f"{front_matter}---\n\n{text}\n".encode(errors="replace")
    checksum = _checksum(path, [rest])
    return b'%bchecksum: "%b"\n%b' % (_START, checksum.encode(), rest), checksum


def verified_checksum(file: IO[bytes], path: str) -> str | None:
    """Return a file's checksum, if the file is as we wrote it and where we wrote it."""
    if file.readline(len(_START) + 1).rstrip() != _START.rstrip():
        return None
    claimed = _CHECKSUM.fullmatch(file.readline(100))
    if claimed is None:
        return None
    checksum = _checksum(path, file)
    return checksum if checksum == claimed[1].decode() else None


def _checksum(path: str, lines: Iterable[bytes]) -> str:
    digest = xxh3_64(path.encode(errors="replace"))
    for line in lines:
        digest.update(line.replace(b"\r", b""))  # Git may change the line ends.
    return digest.hexdigest()


def _yaml(value: object) -> str:
    """Return a value on one line in YAML's flow style, which is nearly JSON."""
    if isinstance(value, Mapping):
        return "{" + ", ".join([f"{_key(key)}: {_yaml(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    written = json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and "." not in written:  # YAML 1.1 reads 1e+22 as a string.
        return written.replace("e", ".0e")
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", written)


def _key(key: object) -> str:
    written = _yaml(str(key))
    return written if len(written) <= MAX_SIMPLE_KEY else f"? {written} "
