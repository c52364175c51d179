"""The converter's process. It answers each document on its standard input with JSON on its standard output."""

import faulthandler
import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from crawlproject import processes
from crawlproject.formats.documents import messages
from crawlproject.formats.documents.converted import DAMAGED, TOO_LARGE, Converted
from crawlproject.formats.documents.sniffing import Container, container_of
from crawlproject.formats.printing import UNSAFE

MAX_HTML = 32 << 20
"""In characters. The parent parses this with no limit on its memory, so it is no larger than a page may be."""
MAX_VALUE = 1_000
"""The characters of a title, a detail or a value of the metadata."""
GRACE_SECONDS = 5.0


def serve(parent: int, seconds: float, memory: int) -> None:
    """Convert documents until the parent closes the pipe. The first answer is empty, or says why that cannot work."""
    processes.follow_parent(parent)
    processes.die_with_starter()
    processes.limit_memory(memory)
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no answer
    messages.receive(requests)
    try:
        convert = _load()
    except (ImportError, OSError) as error:
        messages.send(answers, _tidy(str(error)).encode())
        return
    messages.send(answers, b"")
    while True:
        body = messages.receive(requests)
        # The parent keeps the time limit. Should it be gone, this timer works even while native code holds the GIL.
        faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, exit=True)
        try:
            converted = _bounded(convert(body))
        except MemoryError:
            converted = Converted(detail=f"{TOO_LARGE}: it needs more than {memory >> 20:,} MiB of memory")
        except BaseException as error:  # a panic in Rust is no Exception
            converted = Converted(detail=_tidy(f"{DAMAGED}: {str(error) or type(error).__name__}"))
        faulthandler.cancel_dump_traceback_later()
        messages.send(answers, json.dumps(asdict(converted)).encode())


def _load() -> Callable[[bytes], Converted]:
    """Import the libraries, and return the function that converts any document."""
    from crawlproject.formats.documents import office, pdf

    def convert(body: bytes) -> Converted:
        container = container_of(body)
        if container == Container.PDF:
            return pdf.convert(body)
        if container == Container.ZIP:
            return office.convert_zip(body)
        return office.convert_compound(body)

    return convert


def _bounded(converted: Converted) -> Converted:
    """Cut each part to its limit, and leave out empty values."""
    if len(converted.html) > MAX_HTML:
        html = re.sub(r"<[^>]*+\Z", "", converted.html[:MAX_HTML])
        converted = replace(converted, html=html, detail=f"{TOO_LARGE}: only the start of its text was read")
    metadata = {key: tidy for key, value in converted.metadata.items() if (tidy := _tidy(value))}
    return Converted(converted.html, _tidy(converted.title), metadata, _tidy(converted.detail))


def _tidy(value: str) -> str:
    return " ".join(UNSAFE.sub(" ", value[:MAX_VALUE]).split())


if __name__ == "__main__":
    with suppress(EOFError):
        serve(int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))
