"""Groups URLs by their template: the one notion of a kind of URL, for ordering, parking and reports."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

NAMED_FOLDERS = 3
"""An application names its views early in the path, as in ``/git/project/log/``. Later folders name the content."""

MAX_ORDERS = 5
"""A template's pattern knows this many orders of its parameters."""

_NUMBER = re.compile(r"(%[0-9A-Fa-f]{2})|(?<![A-Za-z0-9])(?=[a-f]{0,64}[0-9])[0-9a-f]{8,}+|[0-9]++")
_WORD = re.compile(r"[a-z]{1,20}")
_PROGRAM = re.compile(r"\.(?:php|aspx?|jsp|do|cgi|pl|cfm)$")
_SEPARATOR = re.compile("[&;]")


@lru_cache(4096)
def url_template(url: str) -> str:
    """Return what a URL shares with others of its kind, such as ``https://a.example/wiki/*?action=edit&title=*``.

    It keeps the site, the first folders with their numbers masked, the path's depth and the query's names.
    Of the query's values it keeps single lower-case words, which usually choose a view.
    The name of a program that takes a query stays too, since ``item.php?id=*`` and ``cart.php?id=*`` are two kinds.
    """
    address, query = split_query(url)
    scheme, _, rest = address.partition("://")
    site, _, path = rest.partition("/")
    *folders, name = path.split("/")
    parts = [_mask_numbers(folder) for folder in folders[:NAMED_FOLDERS]]
    parts += ["*"] * len(folders[NAMED_FOLDERS:])
    if query and _PROGRAM.search(name):
        parts.append(_mask_numbers(name))
    else:
        parts.append("*" if name else "")
    template = f"{scheme}://{site}/{'/'.join(parts)}"
    if not query:
        return template
    parameters = sorted({_mask_parameter(parameter) for parameter in _SEPARATOR.split(query) if parameter})
    return f"{template}?{'&'.join(parameters)}"


def names_view(url: str) -> bool:
    """Return whether a URL's template keeps a word of its query, as in ``action=edit``."""
    return any(_WORD.fullmatch(part.rpartition("=")[2]) for part in _SEPARATOR.split(split_query(url)[1]))


def template_pattern(examples: Sequence[str]) -> str:
    """Return a regular expression for the URLs of a template, given some of them. They must have no route.

    Parameters must come in an order that the examples have. If the template names a view, its other values may be
    words too: ``?action=edit&title=faq`` is one more edit form.
    """
    address, query = split_query(examples[0])
    scheme, _, rest = address.partition("://")
    site, _, path = rest.partition("/")
    *folders, name = path.split("/")
    parts = [_masked_pattern(folder) for folder in folders[:NAMED_FOLDERS]]
    parts += ["[^/?]*"] * len(folders[NAMED_FOLDERS:])
    if query and _PROGRAM.search(name):
        parts.append(_masked_pattern(name))
    elif query and name:
        parts.append(rf"(?![^/?]*{_PROGRAM.pattern.removesuffix('$')}\?)[^/?]+")
    else:
        parts.append("[^/?]+" if name else "")
    start = f"^{scheme}://{re.escape(site)}/{'/'.join(parts)}"
    if not query:
        return f"{start}$"
    value = "[^&;]*" if names_view(examples[0]) else f"(?!{_WORD.pattern}(?:[&;]|$))[^&;]*"
    orders = Counter(_query_pattern(split_query(url)[1], value) for url in examples)
    queries = [order for order, _ in orders.most_common(MAX_ORDERS)]
    return rf"{start}\?{queries[0]}$" if len(queries) == 1 else rf"{start}\?(?:{'|'.join(queries)})$"


def _query_pattern(query: str, any_value: str) -> str:
    parts = []
    for part in re.split("([&;])", query):
        name, equals, value = part.partition("=")
        if part in ("", "&", ";"):
            parts.append(part)
        elif equals:
            parts.append(f"{_masked_pattern(name)}={value if _WORD.fullmatch(value) else any_value}")
        else:
            parts.append(part if _WORD.fullmatch(part) else any_value.replace("[^&;]*", "[^&;=]+"))
    return "".join(parts)


def _masked_pattern(text: str) -> str:
    return r"(?:\d+|[0-9a-f]{8,})".join(map(re.escape, _mask_numbers(text).split("#")))


def split_query(url: str) -> tuple[str, str]:
    """Return a URL without its query, and the query. A route, as in ``/app/#/items?page=2``, adds to both."""
    page, _, fragment = url.partition("#")
    address, _, query = page.partition("?")
    if not fragment.startswith(("/", "!")):
        return address, query
    path, _, own_query = fragment.partition("?")
    return f"{address}#{path}", "&".join(filter(None, (query, own_query)))


@lru_cache(4096)
def _mask_numbers(text: str) -> str:
    """Replace numbers and hashes with ``#``, but not the digits of a percent-encoded letter."""
    return _NUMBER.sub(lambda match: match[1] or "#", text)


def _mask_parameter(parameter: str) -> str:
    name, equals, value = parameter.partition("=")
    if not equals:
        name, value = "", parameter
    if not _WORD.fullmatch(value):
        value = "*"
    return f"{_mask_numbers(name)}{equals}{value}"
