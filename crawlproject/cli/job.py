"""What the user has asked for, on the command line or from Python, and how it has ended."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Job:
    verb: str
    """``crawl``, ``refresh``, ``watch``, ``retry`` or ``check``."""
    sources: list[str]
    """URLs, a file of them, a TOML file or a crawl's folder."""
    settings: dict[str, Any]
    options: list[str] = field(default_factory=list)
    """Options of ``scrapy crawl`` for feeds and the log, each followed by its value."""


class Outcome(NamedTuple):
    status: int
    folder: str | None = None
    report: str = ""
    """The error that ended the run, or else its summary."""
