"""Finds a page's markup faults, each with its line and column."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.parsers import expat

from crawlproject.formats.html import decode
from crawlproject.formats.markup import content, parser, wording
from crawlproject.formats.markup.tokens import Problem, tokenize

MAX_CHARACTERS = 5_000_000
MAX_FAULTS = 1_000
BEFORE, AFTER = 20, 60  # characters of an excerpt


@dataclass(frozen=True, slots=True)
class MarkupFault:
    code: str
    message: str
    line: int
    column: int
    """Both count from 1. A column counts characters."""
    excerpt: str
    element: str
    """Such as ``img.logo``; empty if the fault is not about one."""
    subject: str
    """The id, attribute or reference that the message names, if any."""


def check(body: bytes, content_type: str = "") -> list[MarkupFault]:
    """Return the faults in page order. Any bytes will do; at a limit, the last fault is ``not-checked``."""
    text, encoding = decode(body, content_type)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    is_xml = content_type.partition(";")[0].strip().lower().endswith("xml")
    tokens, stop = tokenize(text, is_xml, MAX_CHARACTERS)
    if is_xml:
        problems = list(_xml_problems(text[:MAX_CHARACTERS], is_whole=len(text) <= MAX_CHARACTERS))
    else:
        problems, stop = parser.problems(tokens, stop, MAX_FAULTS)
    problems += content.problems(tokens, is_whole=stop is None)
    if encoding == "utf-8" and "\ufffd" in text and "\ufffd".encode() not in body:
        problems.append(Problem(text.index("\ufffd"), "bad-encoding"))

    problems = [problem for problem in dict.fromkeys(problems) if not stop or problem.offset < stop.offset]
    problems.sort(key=lambda problem: problem.offset)
    if len(problems) > MAX_FAULTS:
        stop = Problem(problems[MAX_FAULTS].offset, "not-checked", f"it has more than {MAX_FAULTS:,} faults")
    return list(_located([*problems[:MAX_FAULTS], *([stop] if stop else [])], text))


def _xml_problems(text: str, is_whole: bool) -> Iterator[Problem]:
    """Yield the first error in a page that is served as XML, where a browser stops too."""
    reader = expat.ParserCreate("utf-8", " ")
    reader.DefaultHandler = lambda _: None  # With one, expat doesn't expand the page's own entities.
    data = text.encode(errors="replace")
    try:
        reader.Parse(data, is_whole)
    except expat.ExpatError as error:
        offset = len(data[: max(0, reader.ErrorByteIndex)].decode(errors="ignore"))
        yield Problem(offset, "bad-xml", expat.ErrorString(error.code))


def _located(problems: list[Problem], text: str) -> Iterator[MarkupFault]:
    line, start, read = 1, 0, 0
    for problem in problems:
        at = problem.offset
        if breaks := text.count("\n", read, at):
            line, start = line + breaks, text.rindex("\n", read, at) + 1
        read = at
        excerpt = text[max(start, at - BEFORE) : at] + text[at : at + AFTER].partition("\n")[0]
        message, element, subject = wording.describe(problem)
        yield MarkupFault(problem.code, message, line, at - start + 1, excerpt.strip(), element, subject)
