"""The reference names all that the code offers, with the code's defaults and limits."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from crawlproject import results
from crawlproject.items import Page
from crawlproject.model import Mode, Reason, Render
from crawlproject.options import DEFAULTS, sites
from crawlproject.results.hosts import HostStatus
from crawlproject.storage import folder
from strategies.revisit import POLICIES
from strategies.selection import STRATEGIES
from tests.compatibility.surface import promised

ROOT = Path(__file__).parents[1]
SETTINGS, COMMANDS, FIELDS, LIMITS, FORMATS = (
    (ROOT / f"docs/reference/{name}.md").read_text() for name in ("settings", "commands", "fields", "limits", "formats")
)


def section(page, heading):
    return page.split(f"\n## {heading}\n")[1].partition("\n## ")[0]


def missing(names, text):
    """The names that the text does not have in backticks, by themselves or as a word."""
    spans = re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.S))
    return sorted(set(names) - {*spans, *(word for span in spans for word in re.split(r"[\s(]", span))})


def defaults(text):
    """The first two cells of each row that begins with a setting."""
    return [(name, value.strip("`")) for name, value in re.findall(r"^\| `([A-Z_]+)` \| (.*?) \|", text, re.M)]


def test_each_setting_has_one_entry_with_its_default():
    entries = [(name, stated) for name, stated in defaults(SETTINGS) if name.startswith("CRAWL_")]
    assert sorted(name for name, _ in entries) == sorted(DEFAULTS)
    for name, stated in entries:
        if DEFAULTS[name] or DEFAULTS[name] is False:
            assert stated == str(DEFAULTS[name]), name
        elif DEFAULTS[name] is not None and name != "CRAWL_DELAY_FACTOR":  # which the ready project sets
            assert stated == "none", name


def test_the_docs_name_no_setting_that_does_not_exist():
    for file in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]:
        named = set(re.findall(r"\bCRAWL_(?!TEST_)\w+", file.read_text()))
        assert named - {"CRAWL_BROWSER"} <= set(DEFAULTS), file  # that one is an environment variable


def test_the_ready_projects_defaults_are_as_stated():
    ready = import_module("crawlproject.settings")
    stated = dict(defaults(section(SETTINGS, "Scrapy's settings")))
    stated["USER_AGENT"] = stated["USER_AGENT"].replace("<version>", ready.VERSION)
    assert len(stated) >= 10
    assert stated == {name: str(getattr(ready, name)) for name in stated}
    assert dict(defaults(SETTINGS))["CRAWL_DELAY_FACTOR"].startswith(f"{ready.CRAWL_DELAY_FACTOR} ")


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("What to fetch", Render),
        ("Order", STRATEGIES),
        ("Keeping a crawl fresh", [*Mode, *POLICIES]),
        ("The TOML file", sites.KEYS),
    ],
)
def test_every_choice_is_listed(heading, names):
    assert missing(names, section(SETTINGS, heading)) == []


def test_every_command_and_option_is_named():
    commands = [line.split()[1:] for line in promised() if line.startswith(("scrapy ", "crawlproject "))]
    # The simulator's many options are left to its help.
    words = {word for command in commands for word in (command[:2] if command[0] == "simulate" else command)}
    assert len(words) > 60
    assert missing((word for word in words if not re.fullmatch(r"-\w", word)), COMMANDS) == []


def test_every_member_of_the_results_is_named():
    members = [name for name in vars(results.CrawlResults) if not name.startswith("_") and name != "close"]
    assert missing(members, section(COMMANDS, "From Python")) == []


@pytest.mark.parametrize(
    ("heading", "classes"),
    [
        ("Exported pages", [results.ExportedPage]),
        ("Chunks", [results.ExportedChunk]),
        ("Changes", [results.PageChange, results.PageVersion]),
        (
            "Other rows",
            [results.Finding, results.SearchHit, results.UrlStatus, results.StoredPage, results.RunStatus, HostStatus],
        ),
    ],
)
def test_every_field_of_a_row_is_named(heading, classes):
    names = {name for cls in classes for name in cls.__annotations__ if not name.startswith("_")}
    assert missing(names - {"record"}, section(FIELDS, heading)) == []  # a place in the archive, for diff()


def test_every_field_of_an_item_and_every_reason_is_named():
    assert missing(Page.fields, section(FIELDS, "Items")) == []
    assert missing((reason.label for reason in Reason if reason), section(FIELDS, "States and reasons")) == []


def test_every_stat_of_the_crawl_is_named():
    source = "".join(file.read_text() for file in ROOT.glob("crawlproject/**/*.py"))
    keys = set(re.findall(r'"(crawl/\w+)"', source))
    assert len(keys) > 10
    assert missing(keys, section(FIELDS, "Stats")) == []


@pytest.mark.parametrize(
    ("constant", "unit", "words"),
    [
        ("settings.DOWNLOAD_MAXSIZE", 2**20, "{} MiB (`DOWNLOAD_MAXSIZE`)"),
        ("settings.DOWNLOAD_TIMEOUT", 1, "{} s (`DOWNLOAD_TIMEOUT`)"),
        ("download.exchange.MAX_HEAD", 2**20, "{} MiB of headers"),
        ("formats.codings.MAX_CODINGS", 1, "{} content codings"),
        ("formats.html.links.MAX_LINKS", 1, "first {} links"),
        ("formats.robots.MAX_SIZE", 2**10, "first {} KiB"),
        ("formats.sitemaps.MAX_SIZE", 2**20, "first {} MiB"),
        ("formats.sitemaps.MAX_URLS", 1, "and {} URLs"),
        ("runtime.rendering.gateway.MAX_REQUESTS", 1, "{} requests"),
        ("formats.documents.converter.MAX_MEMORY", 2**30, "{} GiB of memory on Linux"),
        ("formats.markup.MAX_FAULTS", 1, "{} faults"),
        ("results.search.query.MAX_TERMS", 1, "{} words in a query"),
    ],
)
def test_a_limit_is_the_codes(constant, unit, words):
    module, _, name = constant.rpartition(".")
    value = getattr(import_module(f"crawlproject.{module}"), name)
    assert words.format(f"{value // unit:,}") in LIMITS


def test_the_folders_format_is_the_codes():
    assert f"have format {folder.FORMAT}." in FORMATS
