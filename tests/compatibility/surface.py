"""The public surface as lines of text. ``python -m tests.compatibility.surface`` adds new ones to surface.txt."""

import argparse
import dataclasses
import inspect
import re
import tempfile
from contextlib import closing
from importlib import import_module
from pathlib import Path

from scrapy import Item
from scrapy.commands import ScrapyCommand
from scrapy.settings import Settings

import crawlproject
from crawlproject import cli
from crawlproject.cli import arguments as console
from crawlproject.cli import tomlfile
from crawlproject.commands import crawl
from crawlproject.download.browser import installation
from crawlproject.formats.markup.wording import MESSAGES
from crawlproject.model import Mode, Reason, Render
from crawlproject.options import DEFAULTS, logins, sites
from crawlproject.options.values import FORMS
from crawlproject.results import broken
from crawlproject.runtime import ending
from crawlproject.runtime.guard import ERROR
from crawlproject.runtime.rendering.blocks import Block
from strategies.revisit import POLICIES
from strategies.selection import STRATEGIES
from tests.compatibility.outputs import command_and_parser, outputs
from tests.support.redis import RedisServer

ROOT = Path(__file__).parents[2]
PROMISED = Path(__file__).with_name("surface.txt")
COMMANDS = ("folder", "results", "simulate", "steer", "workers")
# Users name these in settings, and only Scrapy calls them.
COMPONENTS = re.compile(r"Addon|Scheduler|StrategyQueue|\w+Middleware|\w+Pipeline")
STAT = re.compile(r'"((?:crawl|render|login)/[a-z_]+)(?:"|/\{)')
OWN_MEMBERS = {"WebSpider": ("seeds", "request_meta", "parse")}


def documented():
    """The names in the one table that lists them."""
    table = (ROOT / "docs/reference/commands.md").read_text().partition("## The public API")[2].partition("\n## ")[0]
    rows = [re.findall(r"`([\w.]+)`", line) for line in table.splitlines() if line.startswith("| `")]
    return [(module, name) for module, *names in rows for name in names]


def arguments(name, function):
    for place, parameter in enumerate(p for p in inspect.signature(function).parameters.values() if p.name != "self"):
        where = f" at {place}" if parameter.kind < parameter.KEYWORD_ONLY else ""
        is_needed = parameter.default is parameter.empty and "VAR" not in parameter.kind.name
        yield f"{name}({parameter.name}{where})" + (" required" if is_needed else "")


def members(name, cls):
    if issubclass(cls, Item):
        return (f"{name}[{field}]" for field in cls.fields)
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    lines = []
    for member in OWN_MEMBERS.get(cls.__name__) or {*fields, *vars(cls)}:
        if not member.startswith("_"):
            lines.append(f"{name}.{member}")
            if inspect.isfunction(value := getattr(cls, member, None)):
                lines += arguments(f"{name}.{member}", value)
    return lines


def flags(words, parser, inherited):
    yield words
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from flags(f"{words} {name}", inner, inherited)
        for flag in set(action.option_strings) - inherited:
            yield f"{words} {flag}"
            yield from (f"{words} {flag} {choice}" for choice in action.choices or ())


def python_names():
    lines = {f"crawlproject.{name}" for name in vars(crawlproject) if name == "__version__"}
    for module, name in documented():
        value, name = getattr(import_module(module), name), f"{module}.{name}"
        lines.add(name)
        if inspect.isfunction(value):
            lines.update(arguments(name, value))
        elif inspect.isclass(value) and not COMPONENTS.fullmatch(value.__name__):
            lines.update(members(name, value))
    return lines


def settings():
    yield from (f"setting {name}" for name in DEFAULTS)
    choices = {"STRATEGY": STRATEGIES, "REVISIT": POLICIES, "MODE": Mode, "RENDER": Render, "SCOPE": FORMS}
    yield from (f"setting CRAWL_{name}={value}" for name, values in choices.items() for value in values)
    yield from (f"site key {key}" for key in sites.KEYS)
    yield from (f"site key login.{key}" for key in logins._LOGIN_KEYS)
    yield from (f"TOML key {key}" for key in tomlfile._TOP)
    yield f"environment variable {installation.VARIABLE}"


def commands():
    scrapys = argparse.ArgumentParser()
    ScrapyCommand.add_options(argparse.Namespace(settings=Settings()), scrapys)
    inherited = {flag for action in scrapys._actions for flag in action.option_strings}
    for name in COMMANDS:
        command, parser = command_and_parser(name)
        yield from flags(f"scrapy {name}", parser, inherited)
        yield from (f"scrapy {name} {action}" for action in re.findall(r"(?:^|DIR | \| )([a-z]+)", command.syntax()))
    for verb in console.VERBS:
        yield from flags(f"crawlproject {verb}", console.parser_of(verb), {"-h", "--help"})
    yield from (f"crawlproject {name}" for name in (*cli._questions(), *cli._tools()))
    for name in ("DONE", "FAILED", "INCOMPLETE", "FAULTS", "INTERRUPTED"):
        yield f"exit status {getattr(crawl, name)} {name.lower()}"


def values():
    """The words in output that programs compare with."""
    reasons = [reason for reason in Reason if reason]
    yield from (f"reason {reason.label}" for reason in reasons)
    yield from (f"verdict {verdict}" for verdict in (*broken.VERDICTS, broken.IGNORED))
    yield from (f"markup code {code}" for code in MESSAGES)
    yield from (
        f"finish reason {reason}" for reason in (ending.FINISHED, ending.BUDGET_REACHED, ending.INCOMPLETE, ERROR)
    )
    yield from (f"stat {block.stat}" for block in Block)
    for file in (ROOT / "crawlproject").rglob("*.py"):  # no one crawl has them all
        yield from (f"stat {key}" for key in STAT.findall(file.read_text()))


def surface(scratch, redis):
    return {*python_names(), *settings(), *commands(), *values(), *outputs(scratch, redis)}


def promised():
    return set(PROMISED.read_text().splitlines())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, closing(RedisServer("redis-server", Path(home))) as redis:
        PROMISED.write_text("".join(f"{line}\n" for line in sorted(promised() | surface(home, redis.start()))))
