"""Finds syntax errors, with Servo's parser html5ever.

It gives no positions. But it reports errors in order, and names each forbidden character that it reads. So we put a
comment with such a character before each token, and count these reports to know which token an error is about.

Of the parsers that do give positions, justhtml 3.16 and turbohtml 1.16 miss an unclosed element, and html5lib is no
longer maintained.
"""

import time
from collections import defaultdict

import markupever

from crawlproject.formats.markup.errors import explain
from crawlproject.formats.markup.tokens import TANGLED, TEXT, Problem, Token

# Bad nesting takes quadratic time and memory, so the parser earns its CPU time as it reads, and can save up little.
MAX_SECONDS = 0.5
SECONDS_PER_CHARACTER = 0.5e-6
BATCH = 128  # tokens between looks at the clock

_MARK, _STAND_IN = "\ufdd0", "\ufdd1"  # both are forbidden
_MARK_READ = f"Bad character {_MARK}"


def problems(tokens: list[Token], stop: Problem | None, limit: int) -> tuple[list[Problem], Problem | None]:
    """Return the first problems, at least ``limit`` if there are more, and where the check ended early."""
    parser = markupever.Parser(markupever.HtmlOptions(exact_errors=True))
    credit = MAX_SECONDS
    for first in range(0, len(tokens), BATCH):
        if credit < 0:
            stop = Problem(tokens[first].offset, "not-checked", TANGLED)
            break
        text = "".join(map(_marked, tokens[first : first + BATCH]))
        started = time.thread_time()
        parser.process(text)
        credit = min(MAX_SECONDS, credit + len(text) * SECONDS_PER_CHARACTER - (time.thread_time() - started))

    if not tokens:
        return [], stop
    errors: defaultdict[int, list[str]] = defaultdict(list)
    number = -1
    for error in parser.finish().errors():
        if error == _MARK_READ:
            number += 1
        elif error == "Non-space table text":  # reported once the next mark has ended the text
            errors[number - (tokens[number].name != TEXT)].append(error)
        elif not (stop and ("EOF" in error or "Eof" in error or error.endswith("at end of body"))):
            errors[number].append(error)

    found: dict[tuple[int, str], Problem] = {}
    for number, reported in errors.items():
        if len(found) > limit:
            break
        for problem in explain(tokens[number], reported[: limit + 1]):
            found.setdefault((problem.offset, problem.code), problem)
    return list(found.values()), stop


def _marked(token: Token) -> str:
    source = token.source.replace(_MARK, _STAND_IN)
    if token.parent and token.parent.name == "script" and not token.parent.foreign:
        return f"{_MARK}{source}"  # A comment could change where the script ends.
    return f"<!--{_MARK}-->{source}"
