"""Fills the report's template. Crawled text is untrusted: it is escaped, and only our own style and script may run."""

import re
import shlex
from base64 import b64encode
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files
from urllib.parse import unquote

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crawlproject import hints, wording
from crawlproject.formats import printing, urls
from crawlproject.linkcheck.folders import is_check
from crawlproject.model import Flag
from crawlproject.results.advice import next_step
from crawlproject.results.overview import described, overview
from crawlproject.results.report import charts, content, picture, sections, tables
from crawlproject.results.survey import Survey

MAX_TEXT = 300
MAX_LINK = 2083


def render(survey: Survey, names: list[str]) -> str:
    """Return the report's HTML. ``names`` stand for the crawl's folders in the commands that it suggests."""
    found, parts = overview(survey), sections.divide(survey)
    fetches = content.classify(survey)
    outcomes = [outcome for outcome in content.Outcome if fetches.having(outcome).any()]
    home = _first_origin(survey) if found.sites <= 1 else ""
    seeds = np.flatnonzero(survey.table.flagged(Flag.SEED))
    title = _title(survey, seeds[:10].tolist()) if len(seeds) == 1 or home else ""
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("style.css", "script.js"))
    template = _environment(home).get_template("page.html")
    return template.render(
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'",
        made_at=datetime.now(UTC),
        place=shlex.join(names),
        results=hints.command("results"),
        is_console=hints.is_console(),
        title=title or names[0],
        seed=survey.store.url(next(iter(seeds[:1].tolist()), 0)) if survey.size else "",
        seeds=len(seeds),
        crawl=found,
        settings=described(found.settings),
        step=next_step(survey, found, names),
        progress=charts.progress(survey),
        gathered=charts.gathered(survey),
        fetches=len(fetches.ids),
        content=int(fetches.having(content.Outcome.CONTENT).sum()),
        content_found=charts.content_found(fetches),
        outcomes=outcomes,
        outcome_columns=[f"#{outcome.label}" for outcome in outcomes],
        rank_share=float(survey.rank[survey.fetched].sum()),
        sections=parts,
        picture=picture.draw(parts),
        tables=tables.gather(survey, fetches),
        most_runs=tables.ROWS,
        is_check=is_check(survey.store),
    )


def _first_origin(survey: Survey) -> str:
    """Return the origin of the first page that is fetched or queued, or "" if there is none."""
    pages = np.flatnonzero(survey.fetched | survey.queued)
    return urls.origin(survey.store.url(pages.item(0))) if len(pages) else ""


def _title(survey: Survey, seeds: list[int]) -> str:
    """Return the first title among the seeds that were fetched without an error, or ""."""
    return next(filter(None, (survey.latest(seed, "title") for seed in seeds if not survey.faulty[seed])), "")


def _environment(home: str) -> Environment:
    """Set up Jinja. URLs are shown without the origin ``home``."""
    environment = Environment(
        loader=PackageLoader(__package__ or "", ""),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": _percent,
        "counted": wording.counted,
        "duration": wording.duration,
        "size": wording.size,
        "moment": lambda at: f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        "clip": _clip,
        "href": _href,
        "readable": _readable,
        "pieces": lambda url: _pieces(url.removeprefix(home) if url.startswith(f"{home}/") else url),
    }
    return environment


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _visible(value: object) -> object:
    """Round a float, or escape a text's control characters. Jinja applies it to all that it prints."""
    if isinstance(value, float):
        return round(value, 9)
    return printing.one_line(value) if type(value) is str else value


def _percent(share: float) -> str:
    for least, decimals in ((0.0995, 0), (0.00995, 1), (1e-4, 2)):
        if share >= least or not share:
            return f"{share:.{decimals}%}"
    return f"{share:.4%}"


def _clip(text: str, length: int = MAX_TEXT) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _href(url: str) -> str:
    """Return a link target for a URL, or "" if it must not become a link."""
    return urls.redact(url) if url.startswith(("http://", "https://")) and len(url) <= MAX_LINK else ""


def _readable(url: str) -> str:
    """Decode a URL's escaped letters. Escapes of ASCII stay, since they may matter."""

    def decoded(match: re.Match[str]) -> str:
        text = unquote(match[0])
        return text if text.isprintable() and "\ufffd" not in text else match[0]

    return _clip(re.sub("(?:%[89A-Fa-f][0-9A-Fa-f])+", decoded, urls.redact(url)))


def _pieces(url: str) -> list[str]:
    """Split a URL into parts to isolate from one another, so that right-to-left segments keep their order."""
    text = _readable(url)
    return [text] if text.isascii() else list(filter(None, re.split("([/?&=#])", text)))
