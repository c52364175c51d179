"""Builds the command that resumes a crawl."""

import os
import re
import shlex
from itertools import pairwise
from pathlib import Path

from scrapy.settings import BaseSettings
from scrapy.utils.conf import closest_scrapy_cfg

from crawlproject import hints
from crawlproject.formats.passwords import mask_argument
from crawlproject.formats.printing import printable
from crawlproject.options import environment

COMMAND = "_CRAWL_COMMAND"
"""The setting in which ``scrapy crawl`` leaves its own words. A crawl started from a script has none."""

_SECRET_SETTING = re.compile(r"PASS|PARAMS|WEBHOOK|SECRET|TOKEN|HEADERS|API_KEY|ACCESS_KEY", re.IGNORECASE)


def command(settings: BaseSettings, folder: Path | None, **changes: str) -> str:
    """Return the command that resumes this crawl, without any password that was typed.

    ``changes`` replace the settings that were typed. An empty one is only removed.
    """
    added = [f"{name}={value}" for name, value in {**changes, "CRAWL_DIR": folder}.items() if value]
    if not (words := settings.getlist(COMMAND)):
        return "run it again" + (f" with {' and '.join(added)}" if added else "")
    for place, (option, setting) in reversed(list(enumerate(pairwise(words)))):
        if option == "-s" and setting.partition("=")[0] in changes:
            del words[place : place + 2]
    for place, (option, feed) in enumerate(pairwise(words), 1):
        if option == "-o":  # these formats cannot be appended to
            words[place] = re.sub(r"(?:-part\d+)?(\.(?:json|xml))$", rf"-part{_parts(feed) + 1}\1", feed)
    if words[0] == hints.CONSOLE:  # it has hidden its own secrets
        return printable(shlex.join(_for_console(words[1], words[2:], folder, changes)))
    line = shlex.join([*map(_hidden, words), *(word for setting in added for word in ("-s", setting))])
    if not closest_scrapy_cfg() and (module := os.environ.get("SCRAPY_SETTINGS_MODULE")):
        line = f"SCRAPY_SETTINGS_MODULE={module} {line}"  # it may have been set for one command only
    return printable(line)


def _for_console(verb: str, words: list[str], folder: Path | None, changes: dict[str, str]) -> list[str]:
    """Return the console command, which needs only the ``words`` that the folder doesn't remember."""
    mode = changes.get("CRAWL_MODE", verb)
    for name, value in changes.items():
        if name not in ("CRAWL_MODE", "CRAWL_ALLOW") and value:  # the crawl's own CRAWL_ALLOW is remembered
            words += ["-s", f"{name}={value}"]
    start = hints.console_words(mode, folder or Path())
    return [*(start if folder else start[:-1]), *words]


def _hidden(word: str) -> str:
    name, equals, value = word.partition("=")
    if value and not environment.without_references(value, ""):  # ${NAME} is no secret
        return word
    if name == "REDIS_URL":  # its password may hold a space, or stand in the query
        return re.sub(r"(?<=//).*@", "...@", re.sub(r"(?<=password=)[^&]*", "...", word))
    if name == "CRAWL_SITES" and re.search(r'"(?:login|cookies|headers)"|@', word):
        return f"{name}=..."
    return f"{name}=..." if equals and _SECRET_SETTING.search(name) else mask_argument(word)


def _parts(feed: str) -> int:
    return int(match[1]) if (match := re.search(r"-part(\d+)\.\w+$", feed)) else 1
