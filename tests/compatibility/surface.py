"""The public surface as lines of text. ``python -m tests.compatibility.surface`` adds new ones to surface.txt."""

import argparse
import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

from scrapy import Item
from scrapy.commands import ScrapyCommand
from scrapy.settings import Settings

from crawlproject.cli import arguments as console
from crawlproject.options import DEFAULTS, sites
from crawlproject.steering.orders import KINDS
from strategies.revisit import POLICIES
from strategies.selection import STRATEGIES

ROOT = Path(__file__).parents[2]
PROMISED = Path(__file__).with_name("surface.txt")
COMMANDS = ("folder", "results", "simulate", "steer", "workers")
# Users name these in settings, and only Scrapy calls them.
COMPONENTS = re.compile(r"Addon|Scheduler|StrategyQueue|\w+Middleware|\w+Pipeline")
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


def parser_of(command):
    made = import_module(f"crawlproject.commands.{command}").Command()
    made.settings = Settings()
    parser = argparse.ArgumentParser(prog=f"scrapy {command}", conflict_handler="resolve")
    made.add_options(parser)
    return parser


def flags(words, parser, inherited):
    yield words
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from flags(f"{words} {name}", inner, inherited)
        for flag in set(action.option_strings) - inherited:
            yield f"{words} {flag}"
            yield from (f"{words} {flag} {choice}" for choice in action.choices or ())


def surface():
    lines = set()
    for module, name in documented():
        value, name = getattr(import_module(module), name), f"{module}.{name}"
        lines.add(name)
        if inspect.isfunction(value):
            lines.update(arguments(name, value))
        elif inspect.isclass(value) and not COMPONENTS.fullmatch(value.__name__):
            lines.update(members(name, value))
    lines.update(f"setting {name}" for name in DEFAULTS)
    lines.update(f"setting CRAWL_STRATEGY={name}" for name in STRATEGIES)
    lines.update(f"setting CRAWL_REVISIT={name}" for name in POLICIES)
    scrapys = argparse.ArgumentParser()
    ScrapyCommand.add_options(argparse.Namespace(settings=Settings()), scrapys)
    inherited = {flag for action in scrapys._actions for flag in action.option_strings}
    for command in COMMANDS:
        lines.update(flags(f"scrapy {command}", parser_of(command), inherited))
    for verb in console.VERBS:
        lines.update(flags(f"crawlproject {verb}", console.parser_of(verb), {"-h", "--help"}))
    lines.update(f"scrapy steer {kind}" for kind in KINDS)
    lines.update(f"site key {key}" for key in sites.KEYS)
    return lines


def promised():
    return set(PROMISED.read_text().splitlines())


if __name__ == "__main__":
    PROMISED.write_text("".join(f"{line}\n" for line in sorted(promised() | surface())))
