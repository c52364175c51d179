"""What a request inherits from the page that refers to it: its referrer, the referrer policy and the import map."""

from itertools import islice
from typing import NamedTuple

from crawlproject.formats import javascript, urls
from crawlproject.formats.document import Document
from crawlproject.frontier.redirects import stored_target
from crawlproject.frontier.store import Store
from crawlproject.frontier.table import UrlTable
from crawlproject.model import NO_PARENT, Flag, Inherited, Kind, Reason

MAX_OWN_POLICIES = 500
MAX_IMPORTS = 200


class Referrer(NamedTuple):
    url: str
    """The page, style sheet or script that names a URL."""
    policy: str
    """Its own referrer policy, or "" if it has none."""
    hops: list[str]
    """The redirects between the two, in order."""


def inherited_from(document: Document, *, wants_assets: bool) -> Inherited:
    """Return what an HTML page passes on to its requests."""
    if not wants_assets:
        return Inherited(document.referrer_policy(), {}, {})
    own = islice(document.asset_referrer_policies().items(), MAX_OWN_POLICIES)
    policies = {f"{urls.key(address):x}": policy for address, policy in own}
    # The other entries name one module each, which the page's own assets include.
    entries = (
        (specifier, target)
        for specifier, targets in document.page.imports.items()
        if specifier.endswith("/") or urls.origin(specifier)
        for target in targets
    )
    imports: dict[str, list[str]] = {}
    for specifier, target in islice(entries, MAX_IMPORTS):
        imports.setdefault(specifier, []).append(urls.as_sent(target))
    return Inherited(document.referrer_policy(), policies, imports)


class Referrers:
    """Looks up what first referred to a URL."""

    def __init__(self, table: UrlTable, store: Store) -> None:
        self._table = table
        self._store = store

    def of(self, url_id: int) -> Referrer | None:
        """Return a URL's referrer. A seed has none, and nor has the target of its redirects."""
        hops: list[str] = []
        while (parent := self._table.parent.item(url_id)) != NO_PARENT:
            if not self._redirects_to(parent, url_id):
                return Referrer(self._store.url(parent), self._policy(parent, url_id), hops[::-1])
            hops.append(self._store.url(parent))
            url_id = parent
        return None

    def page_of(self, script: int) -> tuple[str, javascript.Imports]:
        """Return the URL and the import map of the page that runs a script."""
        table, page = self._table, script
        while table.kind.item(page) == Kind.ASSET and table.parent.item(page) != NO_PARENT:
            page = table.parent.item(page)
        return self._store.url(page).removeprefix(urls.REDACTED), self._store.inherited(page).imports

    def _redirects_to(self, source: int, target: int) -> bool:
        table = self._table
        reasons = table.before if table.has(source, Flag.REVISIT) else table.reason
        if reasons.item(source) != Reason.REDIRECTED:
            return False
        # It may have been a page when it named the target.
        return stored_target(self._store, source) == target

    def _policy(self, page: int, target: int) -> str:
        policy, asset_policies, _ = self._store.inherited(page)
        if asset_policies:
            return asset_policies.get(f"{self._table.key.item(target):x}", policy)
        return policy
