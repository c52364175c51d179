"""robots.txt (RFC 9309): which URLs a site lets us fetch, and how often.

Protego reads each line, forgiving the usual misspellings, and matches wildcards without backtracking.
Groups, agent names and percent-encoding are decided here, because there it departs from the RFC. It also
keeps every agent's rules, and cannot say which rule decided.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# Protego's public class offers neither part alone. Our requirement pins its minor version.
from protego import _protego
from protego._urlpattern import _URLPattern

from crawlproject.formats.printing import printable

MAX_SIZE = 512 * 1024  # section 2.5 asks for at least 500 KiB
MAX_DELAY = 86_400.0

# Section 2.2.1 has no digits or dots in a name, but real crawlers do: MJ12bot, archive.org_bot.
_NAME = r"[\w-]+(?:\.[\w-]+)*"
_FIRST_NAME = re.compile(_NAME)
_COMPATIBLE = re.compile(rf"compatible; *({_NAME})", re.IGNORECASE)
_PRODUCT = re.compile(rf"(?<!\S)({_NAME})(?=[/\s]|$)")
_COMMENT = re.compile(r"\([^()]*\)")
_BROWSER = re.compile(
    r"mozilla|applewebkit|gecko|like|(headless)?chrom(e|ium)|safari|firefox|version|mobile|edge?|opr|msie",
    re.IGNORECASE,
)

_NUMBER = r"([0-9]+(?:[.,][0-9]*)?(?:e[+-]?[0-9]+)?|\.[0-9]+)"
_DELAY = re.compile(rf"{_NUMBER} *(?:s|secs?|seconds?)?;?", re.IGNORECASE)
_RATE = re.compile(rf"{_NUMBER} */ *{_NUMBER} *([smhd]?)(?:\s.*)?", re.IGNORECASE)
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}

_ORIGIN = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*")
_RESPELLED = re.compile(r"%[0-9A-Fa-f]{2}|[^!-~]|\$")


def product_token(user_agent: str) -> str:
    """Return the name that robots.txt knows a crawler by: ``MyBot`` in ``Mozilla/5.0 (compatible; MyBot/1.0)``."""
    first = _FIRST_NAME.search(user_agent)
    if not first:
        return ""
    if first[0].lower() != "mozilla":
        return first[0]
    names = _COMPATIBLE.findall(user_agent) + _PRODUCT.findall(_COMMENT.sub(" ", user_agent))
    return next((name for name in names if not _BROWSER.fullmatch(name)), first[0])


class _Rule(NamedTuple):
    """An Allow or Disallow line. Of those that match, the longest decides, and then Allow (section 2.2.2)."""

    length: int
    allow: bool
    pattern: str
    text: str


class Rules:
    """What one robots.txt says to one crawler. ``Rules()`` allows everything."""

    __slots__ = ("_lengths", "_prefixes", "_wildcards", "delay", "sitemaps")

    def __init__(self, rules: Iterable[_Rule] = (), delay: float = 0.0, sitemaps: Iterable[str] = ()) -> None:
        self.delay = delay
        """Seconds between requests, from Crawl-delay or Request-rate."""
        self.sitemaps = list(sitemaps)
        """As written, so possibly relative."""
        # Plain paths are looked up by length, so thousands of them cost little more than a few.
        self._prefixes: dict[str, _Rule] = {}
        self._wildcards: list[tuple[str, _URLPattern, _Rule]] = []
        for rule in sorted(set(rules), reverse=True):
            if "*" not in rule.pattern and not rule.pattern.endswith("$"):
                self._prefixes.setdefault(rule.pattern, rule)
            else:
                # A URL that lacks the longest literal piece is ruled out without a call.
                needle = max(re.split(r"[*$]", rule.pattern), key=len)
                self._wildcards.append((needle, _URLPattern(rule.pattern), rule))
        self._lengths = sorted({len(prefix) for prefix in self._prefixes}, reverse=True)

    def allows(self, url: str) -> bool:
        rule = self._deciding(url)
        return rule is None or rule.allow

    def line(self, url: str) -> str | None:
        """Return the rule that decides for ``url``, such as ``Disallow: /private``, or None if no rule matches."""
        rule = self._deciding(url)
        return rule.text if rule else None

    def _deciding(self, url: str) -> _Rule | None:
        if not self._prefixes and not self._wildcards:
            return None
        path = _path(url)
        if path == "/robots.txt":  # section 2.2.2: implicitly allowed
            return None
        with_query = _plain_query(path)
        best = None
        for length in self._lengths:
            if best := self._prefixes.get(with_query[:length]):
                break
        for needle, pattern, rule in self._wildcards:
            target = with_query if "?" in rule.pattern else path
            if needle in target and pattern.match(target):
                return max(rule, best) if best else rule
        return best


@dataclass
class _Group:
    """All that a file says to one name: groups that repeat the name are merged (section 2.2.1)."""

    rules: list[tuple[bool, str]] = field(default_factory=list)
    delay: float = 0.0


def parse(body: bytes, user_agent: str) -> Rules:
    """Return the rules of ``body`` for ``user_agent``, a product token or a whole User-Agent header. Never raises."""
    token = product_token(user_agent).lower()
    groups: dict[str, _Group] = {}
    sitemaps: dict[str, None] = {}
    # Only a rule ends a list of agents (section 2.2.4). A delay is outside the RFC, and its author means
    # the agents named since the last delay: a slow bot's hour must not reach those listed before it.
    ruled: set[str] = set()
    delayed: set[str] = set()
    after_rule = after_delay = False
    for key, value in _records(body):
        if key in _protego._USER_AGENT_DIRECTIVE:
            if after_rule:
                ruled = set()
            if after_rule or after_delay:
                delayed = set()
            after_rule = after_delay = False
            for name in _agents(value) & {token, "*"}:
                groups.setdefault(name, _Group())
                ruled.add(name)
                delayed.add(name)
        elif key == "allow" or key in _protego._DISALLOW_DIRECTIVE:
            after_rule = True
            for name in ruled:
                groups[name].rules.append((key == "allow", value))
        elif key in _protego._CRAWL_DELAY_DIRECTIVE or key in _protego._REQUEST_RATE_DIRECTIVE:
            after_delay = True
            delay = _delay(value) if key in _protego._CRAWL_DELAY_DIRECTIVE else _rate(value)
            for name in delayed:
                groups[name].delay = max(groups[name].delay, delay)
        elif key in _protego._SITEMAP_DIRECTIVE and value:
            sitemaps[printable(value, _escape)] = None
    group = groups.get(token) or groups.get("*") or _Group()
    rules = (_rule(allow, value) for allow, value in group.rules if value)
    return Rules(rules, min(group.delay, MAX_DELAY), sitemaps)


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    head = body[:MAX_SIZE]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # Notepad's "Unicode"
        text = head.decode("utf-16", "replace")
    else:
        # Octets that are not UTF-8 are kept, to be compared as they are. A BOM may be cut short.
        text = head.lstrip(codecs.BOM_UTF8).decode("utf-8", "surrogateescape")
    lines = re.split(r"[\r\n]", text)
    if len(body) > MAX_SIZE and body[MAX_SIZE] not in b"\r\n":
        lines.pop()  # half of "Allow: /public" would allow much more
    for line in lines:
        line = line.partition("#")[0].strip()
        if line and (record := _protego._extract_directive(line)):
            yield record


def _agents(value: str) -> set[str]:
    """Return the names on a User-agent line. People also write Foo/1.0, *Foo*, "Foo, Bar" and whole headers."""
    parts = [value] if "(" in value else value.split(",")
    names = ("*" if part.split()[:1] == ["*"] else product_token(part).lower() for part in parts)
    return set(names) - {""}


def _delay(value: str) -> float:
    match = _DELAY.fullmatch(value)
    return _number(match[1]) if match else 0.0


def _rate(value: str) -> float:
    """Return the seconds between requests that ``requests/period`` asks for. Any hours after it are ignored."""
    match = _RATE.fullmatch(value)
    if not match or not 0 < _number(match[1]) < float("inf"):
        return 0.0
    return _number(match[2]) * _UNITS[match[3].casefold()] / _number(match[1])


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _rule(allow: bool, value: str) -> _Rule:
    anchor = "$" if value.endswith("$") else ""
    pattern = _plain_query(_normalise(value.removesuffix("$"))) + anchor
    return _Rule(len(pattern), allow, pattern, f"{'Allow' if allow else 'Disallow'}: {printable(value, _escape)}")


def _path(url: str) -> str:
    """Return the path and query of ``url``, spelled as patterns are."""
    origin = _ORIGIN.match(url)
    path = url[origin.end() if origin else 0 :].partition("#")[0]
    path = _normalise(path).replace("*", "%2A")
    return path if path.startswith("/") else "/" + path


def _normalise(text: str) -> str:
    """Normalise percent-encoding (section 2.2.2), but keep the escapes of characters with a special meaning."""
    return _RESPELLED.sub(_respell, text)


def _respell(match: re.Match[str]) -> str:
    if len(match[0]) == 1:
        return _escape(match[0])
    char = chr(int(match[0][1:], 16))
    return char if "!" <= char <= "~" and char not in "/?%*$" else match[0].upper()


def _escape(char: str) -> str:
    errors = "surrogateescape" if "\udc80" <= char <= "\udcff" else "surrogatepass"
    return "".join(f"%{octet:02X}" for octet in char.encode("utf-8", errors))


def _plain_query(path: str) -> str:
    """Unescape the slashes in the query, where ``?to=a%2Fb`` is ``?to=a/b`` (section 2.2.2, figure 4)."""
    path, mark, query = path.partition("?")
    return path + mark + query.replace("%2F", "/")
