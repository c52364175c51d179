"""Reads the command line of the commands that fetch pages."""

import argparse
import math
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

from crawlproject.cli.job import Job
from crawlproject.commands._rows import number

USAGE_ERROR = 2


class Verb(NamedTuple):
    summary: str
    sources: str
    details: str


VERBS = {
    "crawl": Verb(
        "Crawl sites into a folder, or go on with a folder's crawl",
        "URL... | SEEDS_FILE | FILE.toml | DIR",
        """\
The folder remembers the settings. Later options update them, and a TOML file replaces them.

examples:
  crawlproject crawl https://example.org/ --dir mine --max-pages 200
  crawlproject crawl https://example.org/docs/ --scope prefix --deny '/old/' -o pages.jsonl
  crawlproject crawl mine            the next 200 pages
  crawlproject crawl crawl.toml      several sites, each with its own rules and login
  crawlproject crawl sites.txt --dir many --workers 4

crawl.toml:
  dir = "mine"
  [settings]
  DOWNLOAD_DELAY = 2
  [[site]]
  seeds = ["https://example.org/"]
  max_pages = 100""",
    ),
    "refresh": Verb(
        "Visit a folder's pages again, and fetch the new ones",
        "DIR | FILE.toml",
        """\
It uses the settings that the folder remembers. Options and a TOML file hold for this command only.

examples:
  crawlproject refresh mine
  crawlproject refresh mine --max-pages 50 -o changes.jsonl
  crawlproject changes mine          what it found""",
    ),
    "watch": Verb(
        "Keep a folder fresh until stopped",
        "DIR | URL... | FILE.toml",
        """\
It uses the settings that the folder remembers. Options and a TOML file hold for this command only.

examples:
  crawlproject watch mine --rate 1000/d --max-pages 0
  crawlproject watch https://example.org/news/ --dir news --scope prefix""",
    ),
    "retry": Verb(
        "Fetch again the pages of a folder that failed",
        "DIR | FILE.toml",
        """\
It uses the settings that the folder remembers. Options and a TOML file hold for this command only.

examples:
  crawlproject retry mine
  crawlproject retry mine --allow '/docs/'      only these failed pages""",
    ),
    "check": Verb(
        "Find a site's broken links",
        "URL... | SEEDS_FILE | FILE.toml",
        """\
The exit status is 4 if a link is broken.

examples:
  crawlproject check https://example.org/
  crawlproject check http://localhost:8000/ --delay 0 -s CRAWL_CHECK_OFFSITE=False
  crawlproject check http://localhost:8000/ --map https://example.org/=http://localhost:8000/""",
    ),
}

_COUNT = number(int, 0, math.inf, "a whole number, 0 or more")
_SECONDS = number(float, 0, math.inf, "a number of seconds, such as 2 or 0.5")

# Each flag stands for one setting.
_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--dir": ("CRAWL_DIR", {"metavar": "DIR", "help": "the crawl's folder (default: a new one in crawls/)"}),
    "--max-pages": ("CRAWL_MAX_PAGES", {"metavar": "N", "type": _COUNT, "help": "pages for each run; 0 is no limit"}),
    "--depth": ("DEPTH_LIMIT", {"metavar": "N", "type": _COUNT, "help": "most links from a seed; 0 is no limit"}),
    "--scope": ("CRAWL_SCOPE", {"metavar": "SCOPE", "help": "prefix, host, domain (default), any, or suffixes"}),
    "--allow": ("CRAWL_ALLOW", {"metavar": "REGEX", "action": "append", "help": "only matching URLs (repeatable)"}),
    "--deny": ("CRAWL_DENY", {"metavar": "REGEX", "action": "append", "help": "no matching URL (repeatable)"}),
    "--delay": (
        "DOWNLOAD_DELAY",
        {"metavar": "SECONDS", "type": _SECONDS, "help": "least gap between requests to a host (default: 1)"},
    ),
    "--strategy": ("CRAWL_STRATEGY", {"metavar": "NAME", "help": "the order of fetching, such as auto or bfs"}),
    "--render": ("CRAWL_RENDER", {"metavar": "WHEN", "help": "run pages' JavaScript: never (default), auto or always"}),
    "--user-agent": ("USER_AGENT", {"metavar": "TEXT", "help": "who you are, and how to reach you"}),
}
_WATCH_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--rate": ("CRAWL_WATCH_RATE", {"metavar": "RATE", "help": "requests to make, such as 1000/d or 2/s"})
}
_CHECK_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--map": (
        "CRAWL_CHECK_MAP",
        {"metavar": "LIVE=BUILD", "action": "append", "help": "check links to a live site in its build (repeatable)"},
    )
}
_WORKER_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--workers": (
        "CRAWL_WORKERS",
        {"metavar": "N", "type": _COUNT, "help": "processes, for a crawl of many hosts; 0 is one for each core"},
    )
}
_VERB_FLAGS = {"watch": _WORKER_FLAGS | _WATCH_FLAGS, "check": _CHECK_FLAGS}

# These are passed on to `scrapy crawl`.
_OPTIONS = {
    ("-o", "--output"): ("FILE", "append an item for each page to a .jsonl or .csv file"),
    ("-O", "--overwrite-output"): ("FILE", "the same, but replace the file"),
    ("-L", "--loglevel"): ("LEVEL", "INFO or DEBUG for more, WARNING for less"),
    ("--logfile",): ("FILE", "write the log to a file"),
    ("--pidfile",): ("FILE", "write the process id to a file"),
}


def parse(verb: str, words: list[str]) -> Job:
    """Return what a command line asks for. Exit with help, or with a usage error, as argparse does."""
    flags, parser = _flags(verb), parser_of(verb)
    parsed, rest = parser.parse_known_args(_join_standard_output(words))
    if unknown := [word for word in rest if word.startswith("-")]:
        known = [*flags, *(names[-1] for names in _OPTIONS), "--set", "--nolog"]
        parser.error(unknown_option(unknown[0], known))
    given = vars(parsed)
    settings: dict[str, Any] = {}
    for setting in parsed.set:
        name, equals, value = setting.partition("=")
        if not equals or not name:
            parser.error("-s takes NAME=VALUE")
        settings[name] = value
    for name, _ in flags.values():
        if isinstance(value := given[name], list):
            settings[name] = [pattern for pattern in value if pattern] or ""
        elif value is not None:
            settings[name] = value
    options = [word for names in _OPTIONS for value in given[names[0]] for word in (names[0], value)]
    return Job(verb, rest, settings, options + ["--nolog"] * parsed.nolog)


def unknown_option(word: str, known: Iterable[str]) -> str:
    """Return the complaint about an option that does not exist."""
    name = word.partition("=")[0]
    near = get_close_matches(f"--{name.lstrip('-').lower()}", list(known), n=1)
    return f"there is no option {name}. " + (f"Did you mean {near[0]}?" if near else "-h lists them.")


def _flags(verb: str) -> dict[str, tuple[str, dict[str, Any]]]:
    return _FLAGS | _VERB_FLAGS.get(verb, _WORKER_FLAGS)


def parser_of(verb: str) -> argparse.ArgumentParser:
    summary, sources, details = VERBS[verb]
    parser = argparse.ArgumentParser(
        prog=f"crawlproject {verb}",
        usage=f"%(prog)s {sources} [options]",
        description=f"{summary}.",
        epilog=details,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    for flag, (setting, how) in _flags(verb).items():
        parser.add_argument(flag, dest=setting, **how)
    text = "any setting (repeatable); an empty value lifts it"
    parser.add_argument("-s", "--set", action="append", default=[], metavar="NAME=VALUE", help=text)
    for names, (metavar, text) in _OPTIONS.items():
        parser.add_argument(*names, dest=names[0], action="append", default=[], metavar=metavar, help=text)
    parser.add_argument("--nolog", action="store_true", help="print nothing but the cause of a failure")
    return parser


def _join_standard_output(words: list[str]) -> list[str]:
    """Join ``-o -:jsonl`` into one word, since argparse would take the value for an option."""
    joined: list[str] = []
    for word in words:
        if word.startswith("-:") and joined:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
