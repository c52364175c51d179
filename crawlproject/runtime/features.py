"""Chooses the features of a crawl, and plugs them into its frontier. A new feature is added here."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

from crawlproject.dedup.deduplicator import Deduplicator, DedupSettings, NoDeduplication
from crawlproject.dedup.skimming import StoredPages
from crawlproject.dedup.step import CompareByLinks, CompareByRequests
from crawlproject.detect.doubts import Doubts
from crawlproject.detect.not_found import SoftNotFound
from crawlproject.detect.reading import AnswerReader
from crawlproject.detect.step import Detector
from crawlproject.formats import urls
from crawlproject.frontier.core import Frontier
from crawlproject.frontier.erasing import ErasedUrls
from crawlproject.frontier.failures import FailurePolicy, OtherSpidersPolicy
from crawlproject.frontier.filters import UrlFilter
from crawlproject.frontier.parts import Parts
from crawlproject.frontier.revisits import RevisitPlan
from crawlproject.linkcheck.failures import CheckPolicy
from crawlproject.linkcheck.reading import CheckReader
from crawlproject.linkcheck.scope import CheckScope
from crawlproject.model import Mode, Render
from crawlproject.options import Options
from crawlproject.revisit.caches import CacheControl
from crawlproject.revisit.conditions import Conditions
from crawlproject.revisit.plans import NoRevisits
from crawlproject.revisit.refresh import Refresh
from crawlproject.revisit.retries import Retries
from crawlproject.revisit.settings import RevisitSettings
from crawlproject.revisit.step import ChangeDetector
from crawlproject.revisit.trails import Trails
from crawlproject.revisit.watch import Watch
from crawlproject.runtime.delivery.postponed import postponed_pages
from crawlproject.runtime.sessions import Sessions
from crawlproject.runtime.stored_pages import parent_of_all_workers, stored_pages
from crawlproject.steps import HoldingStep, ResponseStep
from crawlproject.steps.reading import PageReader
from crawlproject.steps.yields import YieldRecorder
from crawlproject.storage import siblings
from crawlproject.storage.archive import Archive
from crawlproject.storage.erasures import Erasures
from crawlproject.storage.sqlite import SqliteStore


class Features(NamedTuple):
    frontier: Frontier
    reader: PageReader
    steps: Sequence[ResponseStep]
    holder: HoldingStep
    failures: FailurePolicy
    dedup: NoDeduplication
    sessions: Sessions


def plug_in(
    options: Options,
    parts: Parts,
    store: SqliteStore,
    archive: Archive | None,
    executor: Executor | None,
    erased: Erasures | None = None,
) -> Features:
    """Build the frontier with its features."""
    dedup = build_dedup(options.dedup, parts, store, stored_pages(options, store, archive))
    holder = _detector(options, parts, store, archive)
    sessions = Sessions(options.logins, options.sites, parts.state.run.notes)
    # Each is a ResponseStep, a UrlFilter or both, and is called in this order. None is one that is off.
    features = [
        None if erased is None else ErasedUrls(parts, erased.covers),
        sessions or None,
        SoftNotFound(),
        _change_detector(options, parts, store, archive),
        CacheControl(revisits=parts.state.run.revisits, checks_links=options.profile.checks_links),
        holder,
        YieldRecorder(),
        dedup,
        _dedup_step(options, dedup, parts),
        postponed_pages(parts),
    ]
    filters = [one for one in features if isinstance(one, UrlFilter)]
    frontier = Frontier(parts, filters, build_revisits(options.revisits, parts, store, executor))
    reader_class = CheckReader if options.profile.checks_links else PageReader
    reader = reader_class(
        frontier,
        agent=options.robots_agent,
        max_redirects=options.max_redirects,
        wants_assets=options.assets,
        renders=partial(_renders, options, parts) if options.renders else None,
    )
    steps = [reader, *(one for one in features if isinstance(one, ResponseStep))]
    return Features(frontier, reader, steps, holder, _failure_policy(options, parts), dedup, sessions)


def _renders(options: Options, parts: Parts, url: str) -> bool:
    site = parts.scope.site_map.of(url, urls.origin(url)) if options.sites else None
    return options.render_at(site) != Render.NEVER


def build_dedup(
    settings: DedupSettings, parts: Parts, store: SqliteStore, stored: StoredPages | None = None
) -> NoDeduplication:
    needs = settings, parts.state.table, store, parts.queues, parts.transitions
    if not settings.enabled:
        return NoDeduplication(*needs)
    return Deduplicator(*needs, parts.state.hosts, parts.intake.index, stored)


def build_revisits(
    settings: RevisitSettings, parts: Parts, store: SqliteStore, executor: Executor | None
) -> RevisitPlan:
    match parts.state.run.mode:
        case Mode.REFRESH:
            return Refresh(settings, parts, store)
        case Mode.WATCH:
            return Watch(settings, parts, store, executor)
        case Mode.RETRY:
            return Retries(settings, parts, store)
    return NoRevisits(settings, parts, store)


def _change_detector(
    options: Options, parts: Parts, store: SqliteStore, archive: Archive | None
) -> ResponseStep | None:
    if archive is None:
        return None
    # Another worker's copy is found by its digest, which changes if a login's secrets are removed from it.
    parent = None if options.logins else parent_of_all_workers(options)
    return ChangeDetector(
        parts.state.table,
        store,
        archive,
        options.revisits,
        Trails(parts.state.run.notes),
        Conditions(parts.state.hosts),
        # Other projects archive only if they choose to, and a worker's page may be in another's folder.
        has_all_bodies=options.profile.follows_links and (options.worker is None or parent is not None),
        elsewhere=partial(siblings.versions, parent) if parent else lambda key, url: (),
    )


def _detector(options: Options, parts: Parts, store: SqliteStore, archive: Archive | None) -> HoldingStep:
    if archive is None:
        return HoldingStep()
    reader = AnswerReader(parts.state.table, store, archive)
    doubts = Doubts(parts, store, archive, reader, options.accept_after)
    return Detector(parts, reader, doubts, seeks_soft_404s=options.profile.checks_links)


def _dedup_step(options: Options, dedup: NoDeduplication, parts: Parts) -> ResponseStep | None:
    if not isinstance(dedup, Deduplicator):
        return None
    step = CompareByLinks if options.profile.follows_links else CompareByRequests
    return step(dedup.reader, parts.state.table, parts.state.store)


def _failure_policy(options: Options, parts: Parts) -> FailurePolicy:
    if isinstance(parts.scope, CheckScope):
        return CheckPolicy(parts.scope, parts.state.hosts, parts.transitions)
    return FailurePolicy() if options.profile.follows_links else OtherSpidersPolicy(options.retries)
