"""Text files as people save them: compressed or not, in any usual encoding, with any line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from crawlproject.simulation.web import GraphError

_COMMENT = re.compile(r"#(?!N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)|%|//\s|```")  # a spreadsheet's error is none
_COMPRESSIONS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}


class TextFile:
    """Read once, so that it may be a pipe, and gone through as often as needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            data = path.read_bytes()
            for start, decompress in _COMPRESSIONS.items():
                data = decompress(data) if data.startswith(start) else data
        except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
            raise GraphError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
        if data.startswith(b"PK\x03\x04"):
            raise GraphError(f"{path} is a zip archive or a workbook. Unpack it, or save the sheet as CSV.")
        self._data = _utf8(data).rstrip(b"\x1a")  # DOS ends a file with this
        if b"\0" in self._data[:4096]:
            raise GraphError(f"{path} is not a text file.")

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._data), "utf-8")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line that is neither blank nor a comment, with its number."""
        for number, line in enumerate(self.open(), 1):
            if (text := line.strip()) and not _COMMENT.match(text):
                yield number, line.rstrip("\n")

    def error(self, line: int, problem: str) -> GraphError:
        return GraphError(f"{self.path}, line {line}: {problem}")


def shown(text: str) -> str:
    return repr(text if len(text) <= 80 else f"{text[:80]}…")


def _utf8(data: bytes) -> bytes:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    try:
        data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace").encode()
    return data.replace(codecs.BOM_UTF8, b"")  # joined files have one each
