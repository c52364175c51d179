"""HTML's tokenizer (HTML §13.2.5) as regular expressions, which step over unwanted tags without leaving C.

No tree is built, because that takes quadratic time on bad nesting: lexbor and frostwork both need minutes
for a few megabytes of it. Here every repeat is possessive, and every construct also ends at the end of the
text, so no match fails far from where it began and the time is linear.

Unlike a browser, we read the fallback content of <noscript>, <noframes> and <iframe> as markup, and take
<script/> and the like as empty, as they are in SVG and XHTML.
"""

import re
from collections.abc import Container, Iterable, Iterator
from html import unescape as _unescape_text
from html.entities import html5 as _ENTITIES

#: Lower-case name ("/name" for an end tag), the attributes as written, an <a>'s href as written (or None),
#: and the markup inside an <a> or the text inside a raw text element.
Tag = tuple[str, str, str | None, str]


def _many(*choices: str) -> str:
    # Before Python 3.11.5, a possessive group loses its place unless its body is atomic.
    return f"(?:(?>{'|'.join(choices)}))*+"


def _named(names: Iterable[str], also_before: str = "") -> str:
    # Spelled as sets, since the engine rejects a branch at its first character only without IGNORECASE.
    spelled = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in name) for name in names)
    return rf"(?:{'|'.join(spelled)})(?=[{_SPACE}/>{also_before}])"


_SPACE = r" \t\n\f\r"
_NAME = rf"[A-Za-z][^{_SPACE}/>]*+"
_VALUE = rf"""(?>"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_ATTRIBUTE_NAME = rf"[^{_SPACE}/>][^{_SPACE}/>=]*+"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
_ATTRIBUTES = "[^>=]*+" + _many(rf"=[{_SPACE}]*+{_VALUE}[^>=]*+")
_TAG = rf"{_NAME}{_ATTRIBUTES}>?"
# These three follow a "<".
_END_TAG = rf"/(?:[a-z]++>|{_TAG}|[^>]*+>?)"
_COMMENT = r"!--(?:-?>|" + _many("[^-]++", "-(?!-!?>)") + r"(?:--!?>)?)|[!?][^>]*+>?"
_STRAY = "(?![A-Za-z/!?])"


def _attributes_before(names: Iterable[str]) -> str:
    other = rf"[{_SPACE}/]*+(?!{_named(names, '=')}){_ATTRIBUTE_NAME}(?:{_EQUALS}{_VALUE})?"
    return rf"{_many(other)}[{_SPACE}/]*+"


def _raw_text(name: str) -> str:
    """The pattern of a raw text element's content."""
    if name == "plaintext":
        return "(?s:.*+)"
    end = _named([f"/{name}"])
    if name != "script":
        return _many("[^<]++", f"<(?!{end})")
    # Inside "<!--", a "<script>" hides the next "</script>" (the "double escaped" states).
    plain = ("[^<-]++", "-(?!->)", f"<(?!{end})")
    escaped = _many(f"<{_named([name])}{_many(*plain)}(?:<{end})?", *plain)
    return _many("[^<]++", f"<!(?=--){escaped}", f"<(?!{end})")


_RAW_NAMES = ("script", "style", "title", "textarea", "xmp", "plaintext")
_RAW_TEXT = {name: re.compile(_raw_text(name)) for name in _RAW_NAMES}


def _raw_elements(names: Iterable[str]) -> str:
    return "|".join(f"{_named([name])}{_ATTRIBUTES}(?<!/)>{_raw_text(name)}" for name in names)


_ANCHOR_CONTENT = "[^<]*+" + _many(
    f"<(?!{_named(['/a', 'a'])})(?:{_END_TAG}|{_raw_elements(_RAW_NAMES)}|{_TAG}|{_COMMENT}|)[^<]*+"
)
# A link as most are written, which is quicker to match, and in which no other tag of interest can hide.
_PLAIN_NAMES = ("span", "code", "em", "strong", "b", "i")
_PLAIN_ATTRIBUTES = _many(' [a-z-]++="[^"<]*+"')
_PLAIN_ANCHOR = (
    "a("
    + _many(' [a-gi-z][a-z-]*+="[^"<]*+"')
    + f' href=("(?:([^"<&#]*+)(?!&))?[^"<]*+"){_PLAIN_ATTRIBUTES})>([^<]*+'
    + _many(f"</(?:{'|'.join(_PLAIN_NAMES)})>[^<]*+", f"<(?:{'|'.join(_PLAIN_NAMES)}){_PLAIN_ATTRIBUTES}>[^<]*+")
    + ")(?=</a>)"
)
_ATTRIBUTE = re.compile(rf"({_ATTRIBUTE_NAME})(?:{_EQUALS}({_VALUE}))?")
_MARKUP = re.compile(
    rf"<(?:{_raw_elements(['script', 'style', 'title'])}|/?({_NAME}){_ATTRIBUTES}>?|{_COMMENT}|/[^>]*+>?)"
)
_OPEN_QUOTE = re.compile(rf"""=[{_SPACE}]*+(?:"[^"]*+|'[^']*+)\Z""").search
_OPENERS = "= \t\n\f\r"
_REFERENCE = re.compile(r"&(?:#[0-9]++;?|#[xX][0-9A-Fa-f]++;?|([A-Za-z0-9]++[;=]?))")
_LONG_NUMBER = re.compile(r"&#(?=[0-9]{9})0*+([0-9]*+)")
# Any other tag parts words.
_INLINE = frozenset(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q s samp small span "  # noqa: SIM905
    "strike strong sub sup style script time tspan tt u var wbr".split()
)


class Scanner:
    """Finds every <a> and raw text element, the tags in `names`, and any start tag with one of `attributes`.

    For `containers` it also finds the end tags.
    """

    def __init__(self, names: Iterable[str], containers: Iterable[str] = (), attributes: Iterable[str] = ()):
        self._containers, attributes = frozenset(containers), list(attributes)
        starts = sorted({"a", *names, *self._containers, *_RAW_NAMES})
        wanted = _named([*starts, *(f"/{name}" for name in sorted(self._containers))])
        href = f"{_attributes_before(['href'])}(?:{_named(['href'], '=')}{_EQUALS}({_VALUE}))?"
        anchor = rf"[aA](?=[{_SPACE}/>])({href}{_ATTRIBUTES})(?:>({_ANCHOR_CONTENT}))?"
        can_be_plain = not attributes and set(starts).isdisjoint(_PLAIN_NAMES)
        anchor = f"{_PLAIN_ANCHOR if can_be_plain else '(?!)()()()()'}|{anchor}"
        other = rf"(/?{_NAME})({_ATTRIBUTES})>?"

        start_tag = rf"{_NAME}{_attributes_before(attributes)}>" if attributes else _TAG
        unwanted = _many(f"<(?!{wanted})(?:{_END_TAG}|{start_tag}|{_COMMENT}|{_STRAY})[^<]*+")
        self._walk = re.compile(rf"[^<]*+{unwanted}(?:<(?:{anchor}|{other}))?").match

        # Three letters turn away <p>, <li> and <tr> before any branch is tried.
        messages = ("".join(sorted({name[i] for name in starts if len(name) > 2})) for i in range(3))
        long = "".join(f"[{some}{some.upper()}]" for some in messages)
        likely = rf"(?={_named(name for name in starts if len(name) <= 2)}|{long}|[!?])"
        jump = rf"<{likely}(?:{anchor}|(?={wanted}){other}|{_COMMENT})"
        self._jump = None if attributes else re.compile(jump).search

    def __call__(self, text: str, known: Container[str] = ()) -> Iterator[Tag]:
        """Yield the tags in page order. One that the text ends in is dropped, as in browsers.

        An <a> may be left out if the value of its href, up to any "#", is `known` by then.
        """
        # Jumping to the next wanted name takes half as long as walking through every tag. But it sees no end
        # tags, so we walk inside containers; and it may land between an attribute's quotes, so we walk from
        # the first such doubt on.
        position, depth, jump = 0, 0, self._jump
        while match := (jump if jump and not depth else self._walk)(text, position):
            if jump and not depth:
                while match[3] in known:  # passed over like any unwanted tag, wherever it stands
                    if not (match := jump(text, match.end())):
                        return
                # A quote that opens a value follows "=" or a space, so one character clears most.
                start = match.start()
                double, single = text.rfind('"', position, start), text.rfind("'", position, start)
                doubt = (double > 0 and text[double - 1] in _OPENERS) or (single > 0 and text[single - 1] in _OPENERS)
                if doubt and _OPEN_QUOTE(text, position, start):
                    jump = None
                    continue
            plain, plain_href, _, plain_content, anchor, href, content, name, written = match.groups()
            position = match.end()
            if plain:
                yield "a", plain, plain_href, plain_content
            elif content is not None:
                yield "a", anchor, href, content
                if "<" in content:
                    position = match.start(7)  # It holds no <a>, so it is read only once more.
            elif name is not None and match.end(9) < position:
                name, content = name.lower(), ""
                if name[0] == "/":
                    depth = max(0, depth - 1)
                elif not written.endswith("/"):
                    depth += name in self._containers
                    if name in _RAW_TEXT and (raw := _RAW_TEXT[name].match(text, position)):
                        content, position = raw[0], raw.end()
                yield name, written, None, content
            elif position == len(text):
                return


def attributes(written: str) -> dict[str, str]:
    """Return a tag's attribute values by lower-case name. Of two with one name, the first counts."""
    return {name.lower(): value(raw) for name, raw in reversed(_ATTRIBUTE.findall(written))}


def value(written: str) -> str:
    """Return an attribute's value without its quotes and character references."""
    if written and written[0] in "\"'":
        written = written[1:-1]
    return _REFERENCE.sub(_attribute_reference, written) if "&" in written else written


def _attribute_reference(match: re.Match[str]) -> str:
    # Unlike in text, a name must be whole and not be followed by "=": "?a&copy=1" holds no "©".
    return _ENTITIES.get(match[1], match[0]) if match[1] else unescape(match[0])


def unescape(text: str) -> str:
    """Replace the character references in text."""
    if "&" not in text:
        return text
    # int() refuses thousands of digits, and eight are already beyond Unicode.
    return _unescape_text(_LONG_NUMBER.sub(lambda match: f"&#{match[1][:8] or 0}", text))


def strip(markup: str) -> str:
    """Return the text of some markup, without its comments, scripts, styles and titles."""
    if "<" in markup:
        parts = _MARKUP.split(markup)
        parts[1::2] = ["" if name is None or name.lower() in _INLINE else " " for name in parts[1::2]]
        markup = "".join(parts)
    return unescape(markup)
