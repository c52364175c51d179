"""The data types that all parts share. The enums' numbers are stored in crawl folders: add new ones, never renumber."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Final, NamedTuple

NO_PARENT: Final = -1

REDIRECTS: Final = (301, 302, 303, 307, 308)
"""The HTTP statuses whose ``Location`` is followed."""

PRUNED: Final = "pruned"
ERASED: Final = "erased"
"""The ``detail`` of a visit whose content has been removed."""

NEEDS_SCRIPTS: Final = "needs scripts"
"""The ``detail`` of a visit to a page that has its content only in a browser, and was not rendered."""
NOT_RENDERED: Final = "not rendered"
PARTLY_RENDERED: Final = "partly rendered"
"""These start the ``detail`` of a visit that has only a page's plain text, or not all that its scripts would add."""


class CrawlError(Exception):
    """A crawl cannot start or go on. The message names the cause, for the user."""

    folder: str | None = None
    """From :func:`crawlproject.crawl` and ``refresh``: where what was fetched is, if the crawl had started."""


class NotDone(Exception):
    """Raise it in a callback to leave the page for the next run. This run goes on, and ends as incomplete."""


class Mode(StrEnum):
    CONTINUE = "continue"
    REFRESH = "refresh"
    WATCH = "watch"
    RETRY = "retry"


class Render(StrEnum):
    """Which pages are rendered in a browser."""

    NEVER = "never"
    AUTO = "auto"
    ALWAYS = "always"


class State:
    """Where a URL stands. Plain integers, as are the flags: numpy is several times slower with enums."""

    SKIPPED: Final = 0
    QUEUED: Final = 1
    LEASED: Final = 2
    DEFERRED: Final = 3
    """Out of its queue until its retry is due, or its site answers again."""
    AWAITING: Final = 4
    """Fetched, but a request that it made exists only in memory: after a crash it must make it again."""
    DONE: Final = 5
    FAILED: Final = 6
    ELSEWHERE: Final = 7
    """Queued, but by another worker, or for the run after a retry."""


FETCHED_STATES: Final = (State.DONE, State.AWAITING, State.FAILED)


class Flag:
    SEED: Final = 1
    """A seed, or where a seed's redirects led."""
    INCLUDED: Final = 2
    """It has been in scope, so the strategy knows it."""
    LINKS_SCORED: Final = 4
    """The strategy has seen its links."""
    VISITED: Final = 8
    SHALLOWER: Final = 16
    """Its depth fell after its visit, and its links have not followed yet."""
    SETS_COOKIE: Final = 32
    """It redirected while setting a cookie, so other redirects may have to pass through it again."""
    STORED_REQUEST: Final = 64
    MEMORY_REQUEST: Final = 128
    LOGIN: Final = 256
    """A step on the way to a session, to be repeated when the crawl resumes."""
    COUNTED: Final = 512
    """It has been counted in a budget, so repeating it is free."""
    NO_NEW_CONTENT: Final = 1024
    """It was fetched, and showed nothing new."""
    TRAP_EXEMPT: Final = 2048
    """A page without new content found it, but one with new content links to it too."""
    EXEMPT: Final = 4096
    """Its request is more than its URL, so no rule about URLs may withhold it."""
    REVISIT: Final = 8192
    """It is queued or leased only to see whether it has changed. That is forgotten when the crawl stops."""
    LISTING: Final = 16384
    """It has been read as a sitemap or a feed, whatever it was wanted for."""
    LATE: Final = 32768
    """A worker admitted it after its page was done, so no repeated visit would tell the other workers of it."""


class Kind:
    """What a URL is wanted for."""

    PAGE: Final = 0
    ASSET: Final = 1
    SITEMAP: Final = 2
    UNWANTED: Final = 3
    """Seen only in links that are not to be followed."""
    CHECK_ONLY: Final = 4
    """A check only asks whether it is there: it is beyond the scope, or a download."""


class Tier:
    """The coarsest order: a higher tier goes first, whatever the priorities and scores."""

    LAST: Final = -9
    SLOWED: Final = -3
    """From here down: suspected duplicates and traps, and domains beyond their share. They go one at a time."""
    SITEMAP: Final = -2
    REVISIT: Final = -1
    PAGE: Final = 0
    SEED: Final = 1
    DUE: Final = 2
    """A revisit whose turn has come before the next new page's."""
    ASSET: Final = 3
    CONTINUED: Final = 4
    """A retry or a redirect, which keeps its first request's place in the budget."""
    LOGIN: Final = 5


TIERS: Final = {Kind.PAGE: Tier.PAGE, Kind.ASSET: Tier.ASSET, Kind.SITEMAP: Tier.SITEMAP, Kind.CHECK_ONLY: Tier.ASSET}
REVISIT_TIERS: Final = (Tier.REVISIT, Tier.DUE)


class Reason(IntEnum):
    """How a URL was done; from 10 on, why it was skipped; from 40 on, why it failed."""

    NONE = 0
    REDIRECTED = 1
    MEDIA_BODY = 2
    OUT_OF_SCOPE = 10
    DENIED = 11
    NOT_ALLOWED = 12
    TOO_DEEP = 13
    URL_TOO_LONG = 14
    MEDIA_FILE = 15
    PRIVATE_ADDRESS = 16
    NOFOLLOW = 17
    MALFORMED = 18
    ROBOTS_TXT = 19
    IGNORED = 20
    NOT_AN_ASSET = 21
    REQUEST_NOT_STORED = 22
    URL_RULE = 23
    PARKED = 24
    HOST_GIVEN_UP = 25
    DOUBTED = 26
    """Only a doubted answer led to it, as a ban leads to a login page."""
    ACTION_LINK = 27
    """Its address says that a request would change something, such as the session or a cart."""
    NO_SITEMAP = 30
    """It was only a guess at where a site keeps its sitemap, and gave none."""
    ERASED = 39
    """The user has erased it, or its site."""
    DOWNLOAD_ERROR = 40
    SERVER_ERROR = 41
    SPIDER_ERROR = 42
    TOO_LARGE = 43
    BAD_REDIRECT = 44
    CRASHED = 45
    REQUEST_UNREADABLE = 46
    POST_FAILED = 47
    NOT_DONE = 48
    NOT_RENDERED = 49

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ").replace("robots txt", "robots.txt").replace("url rule", "URL rule")


SCOPE_REASONS: Final = (
    Reason.OUT_OF_SCOPE,
    Reason.DENIED,
    Reason.NOT_ALLOWED,
    Reason.TOO_DEEP,
    Reason.URL_TOO_LONG,
    Reason.MEDIA_FILE,
    Reason.PRIVATE_ADDRESS,
    Reason.NOFOLLOW,
)
"""These follow from the settings, and are judged again when the settings change."""

WITHHELD_REASONS: Final = (Reason.URL_RULE, Reason.PARKED, Reason.ACTION_LINK)
"""Duplicate detection gives these. They last until the crawl learns better, or its settings exempt the URL."""

PASSING_REASONS: Final = (
    Reason.ROBOTS_TXT,
    Reason.IGNORED,
    Reason.DOWNLOAD_ERROR,
    Reason.SERVER_ERROR,
    Reason.SPIDER_ERROR,
    Reason.REQUEST_UNREADABLE,
    Reason.NOT_DONE,
    Reason.NOT_RENDERED,
)
"""These may not last, so each new run tries again."""


class Change(IntEnum):
    """What a visit found, compared with the one before."""

    NONE = 0
    """Nothing to compare: a failure, or a URL that has never been a page."""
    NEW = 1
    CHANGED = 2
    GONE = 3
    UNCHANGED = 4


class FaultKind(IntEnum):
    """What kind of error a download ended in. It follows from the exception's type, never from its text."""

    OTHER = 0
    NO_SUCH_HOST = 1
    CONNECTION_REFUSED = 2
    NO_CONNECTION = 3
    """Any other failure to connect, such as no route to the host."""
    BAD_CERTIFICATE = 4
    TIMEOUT = 5
    TOO_LARGE = 6
    TOO_MANY_REDIRECTS = 7
    ADDRESS_REFUSED = 8
    """We refused to connect, because the address is not public."""
    ROBOTS_UNREADABLE = 9
    """The URL was never asked for, because its site's robots.txt could not be read."""
    OTHER_SCHEME = 10
    """It redirects to an address that is not on the web, such as ``mailto:``."""


class Fault(NamedTuple):
    """Why a download failed."""

    kind: FaultKind
    text: str
    """One short line, safe for a terminal and free of passwords."""

    @property
    def is_unreachable(self) -> bool:
        """Whether any page of the site would have failed in the same way."""
        return FaultKind.NO_SUCH_HOST <= self.kind <= FaultKind.BAD_CERTIFICATE


class Via(IntEnum):
    """How a page refers to a URL."""

    LINK = 0
    REDIRECT = 1
    NOFOLLOW = 2
    ASSET = 3
    SITEMAP = 4
    LISTED = 5
    """A page that a sitemap lists."""
    MALFORMED = 6
    GUESSED = 7
    """The usual address of a sitemap, on a site whose robots.txt names none."""


@dataclass(slots=True)
class Links:
    """Distinct URLs that a page refers to in one way, in page order."""

    via: Via
    urls: Sequence[str] = ()
    anchors: Sequence[str] = ()
    keys: Sequence[int] | None = None
    """For URLs that are told apart by something other than their text."""
    ids: Sequence[int] | None = None
    """For URLs that have already joined the frontier, in place of ``urls``."""
    dates: Sequence[float | None] = ()
    """When each last changed, by a sitemap or a feed."""


class Fragments(NamedTuple):
    names: Sequence[str] | None
    """The places in a page that a link can point at. ``None`` if it sends its visitors elsewhere."""
    uses: Mapping[str, Mapping[str, str]]
    """The fragments of its own links with their anchor texts, by address."""
    missing: Mapping[str, str] = {}
    """The signs that it gives of missing pages, by address. Its own may be among them."""


class Inherited(NamedTuple):
    """What a page passes on to the requests for its links and assets."""

    policy: str
    """Its referrer policy, or "" if it has none."""
    asset_policies: Mapping[str, str]
    """The policies that it gives single assets, by their keys in hexadecimal."""
    imports: Mapping[str, Sequence[str]]
    """Its import map."""


NOTHING_INHERITED: Final = Inherited("", {}, {})


class Presence:
    """Whether a URL was last a page, a redirect or nothing. These numbers are stored, in the column ``standing``."""

    ABSENT: Final = 0
    """No page: not yet, or no longer."""
    PRESENT: Final = 1
    REDIRECTING: Final = 2
    """A redirect that may only be starting a session, and lead back."""
    MOVED: Final = 3


@dataclass(slots=True)
class PageState:
    """What a URL's visits leave for the next. ``tried`` and ``seen`` are on a clock that never goes back."""

    run: int = 0
    tried: float = 0.0
    """When its latest visit ended, however it ended."""
    seen: float = 0.0
    """When a visit last showed whether it had changed."""
    standing: int = Presence.ABSENT
    rate: float = 0.0
    gaps: bytes = b""
    """The days between its latest visits as 32-bit floats, with the sign bit set where it had changed."""
    etag: str = ""
    modified: str = ""
    fresh_for: float = 0.0
    """Seconds, by its cache headers."""
    listed: float | None = None
    """Its date in the latest sitemap or feed that had one."""
    listed_then: float | None = None
    """The same at the time of its latest visit. Dates are compared with each other, so no clock can mislead."""
    digest: int = 0
    """Of its body, or of its redirect's target."""
    noindex: bool = False
    fingerprint: bytes = b""
    """Stands in for the content where the archive may not have it."""
    noise: bytes = b""
    downloaded: float = 0.0
    """The Unix time of its latest whole response."""
    visit: int | None = None
    """The visit that read its title and links."""
    payload: int | None = None
    """Finds its body in the archive."""
    is_rendered: bool = False
    """Whether its digest, fingerprint and body are those of the page as a browser rendered it."""


@dataclass(slots=True)
class Visit:
    """What came of a lease. It is appended to the store and never changed."""

    state: int = State.DONE
    reason: Reason = Reason.NONE
    detail: str = ""
    fault: FaultKind | None = None
    """Set if the download ended in an error."""
    status: int | None = None
    title: str = ""
    content_type: str = ""
    size: int = 0
    robots: Sequence[str] = ()
    """The page's own directives, such as ``noindex``."""
    inherited: Inherited | None = None
    """``None`` if it has not read a page, so that what an earlier visit stored still holds."""
    sets_cookie: bool = False
    is_page: bool = True
    """False for a seed that turned out to be a sitemap, which is free of the budget."""
    links: list[Links] = field(default_factory=list)
    fragments: Fragments | None = None
    text: Callable[[], str] = str
    is_novel: bool | None = None
    """Whether it showed indexable content that no earlier page had, if that is known."""
    items: int | None = None
    """How many of the spider's own items came from it, if that is known."""
    change: Change = Change.NONE
    reports_change: bool = True
    """Whether the change is stored for the user. Only those of pages are."""
    change_detail: str = ""
    """How it has changed, if not in its content."""
    keeps_links: bool = False
    """It has not read the page, so the links of the visit before still hold."""
    record: int | None = None
    """The number of its response in the archive, or of its rendering if it has one."""
    page_state: PageState | None = None
    """What to keep for the next visit; ``None`` for a request that is never to be repeated."""

    def end(self, state: int, reason: Reason, detail: str = "") -> None:
        self.state, self.reason, self.detail = state, reason, detail
