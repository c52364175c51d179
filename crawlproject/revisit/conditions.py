"""Chooses which validators a revisit sends, by what has and has not brought a 304 at its site."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from crawlproject.formats import caching
from crawlproject.formats.caching import Validators
from crawlproject.formats.http_dates import http_date
from crawlproject.frontier.hosts import Hosts, Site

MAX_WASTED = 3
"""After so many needless downloads in a row, a site is asked in another form."""
MAX_REFUSALS = 3
"""Headers that a site has rejected so many times in a row are left out."""
TRY_AGAIN_EVERY = 100
"""One in so many requests has them all the same, since the site may only have had a bad minute."""


class Form(StrEnum):
    """The ways to ask, in the order of trying. The date alone is last, since it says least. The values are stored."""

    ALL = "all"
    """The date, and the tag both as it came and without its coding's suffix."""
    TAG = "tag"
    BARE_TAG = "bare tag"
    DATE = "date"


class Condition(NamedTuple):
    """The values of one request's conditional headers."""

    form: Form
    """Its site's when it left. A page that lacks the validator for that is asked in the next one."""
    tags: tuple[str, ...]
    date: str

    @property
    def headers(self) -> dict[str, str]:
        values = {"If-None-Match": ", ".join(self.tags), "If-Modified-Since": self.date}
        return {name: value for name, value in values.items() if value}

    @property
    def shape(self) -> tuple[int, bool]:
        """What a server may choke on: a tag, a list of them, or a date."""
        return len(self.tags), bool(self.date)


@dataclass
class _Record:
    """What a site has shown of its validators. It is stored as ``Site.validators``."""

    form: str = Form.ALL
    wasted: int = 0
    tags_vary: bool = False
    """The same bytes have come with the same date and another tag, as from several backends."""
    dates_lie: bool = False
    """A page has changed and kept its date."""

    def forms(self) -> list[Form]:
        """Return all forms, beginning with the current one."""
        forms = list(Form)
        start = forms.index(Form(self.form))
        return forms[start:] + forms[:start]


class Conditions:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._refusals = Counter[tuple[int, tuple[int, bool]]]()

    def choose(self, site: Site, known: Validators) -> Condition | None:
        """Return how to ask for a page, or ``None`` if it has no validator that its site takes."""
        record, refused = _record(site), set()
        if record.dates_lie:
            known = known._replace(modified="")
        for form in record.forms():
            condition = _condition(form, known)._replace(form=Form(record.form))
            if not condition.headers or condition.shape in refused:
                continue
            key = site.id, condition.shape
            if self._refusals[key] < MAX_REFUSALS:
                return condition
            self._refusals[key] += 1
            if self._refusals[key] % TRY_AGAIN_EVERY == 0:
                return condition
            refused.add(condition.shape)
        return None

    def refused(self, site: Site, condition: Condition) -> None:
        self._refusals[site.id, condition.shape] += 1

    def is_contradicted(self, site: Site, condition: Condition, known: Validators, told: Validators) -> bool:
        """Return whether a 304 may rest on the date alone, while its own validators describe another version."""
        if not condition.date:
            return False
        if known.etag and told.etag:
            if caching.is_same_tag(known.etag, told.etag):
                return False
            if not _record(site).tags_vary:
                return True
        # An older file has been put back, and the server only asks whether it is newer.
        ours, theirs = http_date(known.modified), http_date(told.modified)
        return ours is not None and theirs is not None and theirs < ours

    def confirmed(self, site: Site, condition: Condition) -> None:
        """Note a 304 that was believed."""
        self._refusals.pop((site.id, condition.shape), None)
        record = _record(site)
        if record.wasted:
            record.wasted = 0
            self._save(site, record)

    def wasted(self, site: Site, condition: Condition, old: Validators, new: Validators) -> None:
        """Note that a conditional request has brought the very bytes that we had."""
        has_same_tag = bool(old.etag) and caching.is_same_tag(old.etag, new.etag)
        if not has_same_tag and not _has_same_date(old, new):  # the file was touched, so the 200 is right
            return
        record = _record(site)
        record.tags_vary |= bool(old.etag and new.etag) and not has_same_tag
        if condition.form == record.form:  # else it left before the form changed
            record.wasted += 1
        if record.wasted >= MAX_WASTED:
            record.form, record.wasted = _next_form(record, old, has_same_tag=has_same_tag), 0
        self._save(site, record)

    def changed(self, site: Site, old: Validators, new: Validators) -> None:
        """Note that a page has other content."""
        if _has_same_date(old, new):
            self._save(site, replace(_record(site), dates_lie=True))

    def _save(self, site: Site, record: _Record) -> None:
        if record != _record(site):
            site.validators = asdict(record)
            self._hosts.changed_sites.add(site)


def _record(site: Site) -> _Record:
    return _Record(**site.validators or {})


def _has_same_date(old: Validators, new: Validators) -> bool:
    return bool(old.modified) and old.modified == new.modified


def _condition(form: Form, known: Validators) -> Condition:
    tag, bare = known.etag, caching.without_coding(known.etag)
    tags = {Form.ALL: (tag, bare), Form.TAG: (tag,), Form.BARE_TAG: (bare,), Form.DATE: ()}[form]
    date = known.modified if form in (Form.ALL, Form.DATE) else ""
    return Condition(form, tuple(dict.fromkeys(filter(None, tags))), date)


def _next_form(record: _Record, known: Validators, *, has_same_tag: bool) -> Form:
    """Return the next form that might have spared a page's download. After the last, the first has another turn."""
    current, *others = record.forms()
    failed = _condition(current, known)
    for form in others:
        condition = _condition(form, known)
        if not condition.headers or condition.headers == failed.headers:
            continue
        if condition.tags and has_same_tag:
            return form
        if not condition.tags and not record.dates_lie:
            return form
    return current
