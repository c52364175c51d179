"""Reads the text files and tables that users give us: compressed or not, in any usual encoding."""

import bz2
import csv
import gzip
import io
import lzma
import re
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Line = tuple[int, str]
Row = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""

SAMPLE_ROWS = 200  # from which a table's layout is chosen
MAX_CELL_LINES = 100  # a quote still open after so many lines is a stray one
WHITE_SPACE = " "  # as a separator, any run of it
# What copying from documents and joining files leave around a value.
PADDING = " \t\r\n\f\v\xa0\u202f\u3000\ufeff\u200b\u200e\u200f\u2060\x1a"
HASH_COMMENT = r"#(?!N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)"  # those are a spreadsheet's errors

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_COMMENT = re.compile(rf"{HASH_COMMENT}|%|//\s|```")
_QUOTES = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’"}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)  # Excel's way to name the separator
_DOCUMENT_START = ("PK\x03\x04", "%PDF-", "{\\rtf")
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


class FileError(ValueError):
    """A file cannot be read. The message names the file, and the line if there is one."""


class UnreadableError(FileError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


def decode(data: bytes, legacy: str = "utf-8") -> str:
    """Return the text of ``data``, which is in UTF-8, UTF-16, UTF-32 or the ``legacy`` encoding.

    Stray bytes in UTF-8 are read as Windows-1252, since files that were joined or appended to often mix the two.
    """
    import chardet  # slow to import, and many commands read no file

    found = chardet.detect(data, include_encodings=[*_UNICODE, legacy], no_match_encoding=legacy, max_bytes=sys.maxsize)
    encoding = (found["encoding"] or "utf-8").lower()
    if not encoding.startswith("utf-8"):
        return data.decode(encoding, "replace")
    text = data.decode(encoding, "surrogateescape")
    return _STRAY_BYTES.sub(lambda run: run[0].encode(errors="surrogateescape").decode("cp1252", "replace"), text)


def gunzip(data: bytes, limit: int = sys.maxsize) -> tuple[bytes, str]:
    """Return at most ``limit`` bytes of ``data``, unpacked if it is gzip, and the reason if that is not all."""
    problem = ""
    for _ in range(2):  # a .gz file is often compressed again by the server
        if not data.startswith(b"\x1f\x8b"):
            break
        content = bytearray()
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
                while len(content) <= limit and (chunk := file.read1(16 * 1024)):
                    content += chunk
        except (EOFError, OSError, zlib.error):
            problem = "the gzip data is damaged or cut short"
        data = bytes(content)
    if len(data) > limit:
        return data[:limit], f"larger than {limit:,} bytes"
    return data, problem


def unwrap(text: str) -> str:
    """Return ``text`` without the padding and the pair of quotes around it."""
    text = text.strip(PADDING)
    if len(text) > 1 and _QUOTES.get(text[0]) == text[-1] and text[0] not in text[1:-1]:
        return text[1:-1].strip(PADDING)
    return text


def quoted(text: str) -> str:
    """Return a value as an error message shows it."""
    return repr(text if len(text) <= 80 else f"{text[:80]}…")


class TextFile:
    """A file's text. It is read once, so it may be a pipe, and can be iterated any number of times.

    Damaged gzip raises ``FileError``. With ``partial``, the whole lines before it are kept, and ``problem`` is set.
    """

    def __init__(self, path: Path, comment: re.Pattern[str] = _COMMENT, *, partial: bool = False) -> None:
        self.path = path
        self._comment = comment
        try:
            data, self.problem = gunzip(path.read_bytes())
            for start, decompress in (b"BZh", bz2.decompress), (b"\xfd7zXZ", lzma.decompress):
                if data.startswith(start):
                    data = decompress(data)
        except (OSError, EOFError, ValueError, lzma.LZMAError) as error:
            raise UnreadableError(path, getattr(error, "strerror", None) or str(error)) from error
        text = decode(data).replace("\ufeff", "").rstrip("\x1a")  # joined files have a BOM each; DOS ends with ^Z
        if self.problem:
            text = text[: text.rfind("\n") + 1]
            if not (partial and text):
                raise UnreadableError(path, self.problem)
        head = text[:4096]
        if head.startswith(_DOCUMENT_START) or len(_CONTROL.findall(head)) > 2 + len(head) // 100:
            raise UnreadableError(path, "it is not a text file. If it is a spreadsheet, save it as CSV")
        self.utf8 = text.encode()  # io.StringIO would take four bytes a character

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.utf8), "utf-8")

    def lines(self) -> Iterator[Line]:
        """Yield each line that is neither blank nor a comment, with its number."""
        return ((number, line.rstrip("\n")) for number, line in enumerate(self.open(), 1) if self._has_data(line))

    def _has_data(self, line: str) -> bool:
        text = line.strip(PADDING)
        return bool(text) and not self._comment.match(text) and not _SEPARATOR_LINE.fullmatch(text)

    def rows(self, separator: str) -> Iterator[Row]:
        """Yield each row that is neither blank nor a comment."""
        lines = enumerate(self.open(), 1)
        ahead: deque[Line] = deque()

        def following(first: str) -> Iterator[str]:
            """Feed a quoted cell that spans lines, keeping them in case its quote proves to be a stray one."""
            yield first.strip().replace("\t", " ") if separator == WHITE_SPACE else first
            for index in range(MAX_CELL_LINES):
                if index == len(ahead):
                    ahead.extend(islice(lines, 1))
                if index < len(ahead):
                    yield ahead[index][1]

        while item := ahead.popleft() if ahead else next(lines, None):
            number, line = item
            if not self._has_data(line):
                continue
            cells = line.split(None if separator == WHITE_SPACE else separator)
            if '"' in line and len(separator) == 1:
                reader = csv.reader(following(line), delimiter=separator, skipinitialspace=True, strict=True)
                with suppress(csv.Error):
                    cells = next(reader)
                    for _ in range(reader.line_num - 1):
                        ahead.popleft()
            if any(cells := list(map(unwrap, cells))):
                yield number, cells

    def declared_separator(self) -> str | None:
        match = _SEPARATOR_LINE.fullmatch(self.open().readline().rstrip("\n"))
        return match[1] if match else None

    def sniff(self, separators: Iterable[str], fit: Callable[[str, list[Row]], tuple[int, T] | None]) -> T | None:
        """Return the layout that fits the first rows best, or None if none does.

        ``fit`` is given each separator and the rows that it makes, and returns a score and a layout. csv.Sniffer
        cannot do this: it goes by the frequency of characters, and URLs are full of separators.
        """
        fits = (fit(one, list(islice(self.rows(one), SAMPLE_ROWS))) for one in self.declared_separator() or separators)
        return max(filter(None, fits), key=lambda found: found[0], default=(0, None))[1]

    def error(self, line: int, problem: str) -> FileError:
        return FileError(f"{self.path}, line {line}: {problem}")


def find(folder: Path, stem: str) -> Path | None:
    """Return the table called ``stem`` in ``folder``, whichever usual suffix it has."""
    names = (f"{stem}.{kind}{packed}" for kind in ("tsv", "txt", "csv") for packed in ("", ".gz", ".bz2", ".xz"))
    return next((folder / name for name in names if (folder / name).exists()), None)
