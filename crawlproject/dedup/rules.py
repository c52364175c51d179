"""Learns which differences between addresses make none between pages, and finds the URLs that need no fetch."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from crawlproject.dedup.pages import Fetched, Pages
from crawlproject.formats import urls
from crawlproject.frontier.index import KeyIndex
from crawlproject.storage.dedup_tables import DedupTables
from strategies.duplicates.addresses import ABSENT, ORDER, Address, Alias, parse
from strategies.duplicates.rules import MIN_CONTENTS, OTHER_VALUES, Rule
from strategies.duplicates.signatures import Likeness, digest

MAX_NAMES = 32
"""Suspected parameters of one shape; and suspected aliases of one domain, each of which costs every URL a look."""


class Claim(NamedTuple):
    """One rule, as it bears on one URL."""

    key: int
    value: str


class Match(NamedTuple):
    """A fetched page that a URL would repeat, if these rules are true."""

    variant: Fetched
    claims: list[Claim]
    holds: bool
    wants_sample: bool


class UrlRules:
    """Learns which parameters and aliases make no difference to a page.

    A parameter has a rule for each shape of path. A second one, for the whole section, serves the shapes that have only
    one page, as where albums are named by words.
    """

    def __init__(
        self, dedup_tables: DedupTables, pages: Pages, index: KeyIndex, release: Callable[[int], None]
    ) -> None:
        self._tables = dedup_tables
        self._pages = pages
        self._index = index
        self._release = release
        self.samples: dict[int, list[Claim]] = {}
        """The URLs in flight that test a rule."""

    def _rule(self, key: int) -> Rule:
        rule: Rule = self._tables.get(key, Rule)
        return rule

    def _keys(self, address: Address, name: str) -> tuple[int, int]:
        return digest("shape", address.origin, address.shape, name), digest(
            "section", address.origin, address.section, name
        )

    def _deciding(self, address: Address, name: str) -> int | None:
        """The rule to go by, unless the parameter is known to matter or has never been suspected."""
        own_key, wide_key = self._keys(address, name)
        own, wide = self._tables.get(own_key, Rule), self._tables.get(wide_key, Rule)
        if own and own.refuted:
            return None
        if wide and not wide.refuted and (own is None or _is_covered(own, wide)):
            return wide_key
        return own_key if own else None

    def _suspects(self, address: Address) -> dict[str, int]:
        names = self._tables.get(digest("names", address.origin, address.section)) or ()
        return {name: key for name in names if (key := self._deciding(address, name)) is not None}

    def _variants(self, address: Address, ignored: Collection[str]) -> Iterator[Fetched]:
        return self._pages.variants(address, ignored, self._index.get(urls.key(address.base)))

    def _aliased(self, address: Address, domain: str) -> Iterator[tuple[int, Fetched]]:
        """The fetched pages that a suspected alias leads to, each with its rule."""
        for fields in self._tables.get(digest("aliases", domain)) or ():
            alias = Alias(*fields)
            for base in alias.others(address.base):
                url = base + address.url[len(address.base) :]
                # Another project's URLs are keyed by their requests, which the index cannot tell from the text.
                page = self._pages.get(self._index.get(urls.key(url))) or next(self._variants(parse(url), []), None)
                if page:
                    yield digest("alias", domain, *alias), page

    # Before a fetch.

    def match(self, url_id: int, address: Address, domain: str) -> Match | None:
        suspects = self._suspects(address)
        proven = [name for name, key in suspects.items() if self._rule(key).holds]
        for ignored in filter(None, [proven, list(suspects)] if len(proven) < len(suspects) else [proven]):
            for variant in self._variants(address, ignored):
                names = address.differences(variant.address)
                if not variant.signature.is_shell and set(names) <= set(ignored):
                    for name in names:
                        self._meet_parameter(address, name, variant)
                    claims = [Claim(key, _value(address, n)) for n in names if (key := self._deciding(address, n))]
                    return self._match(
                        url_id, variant, claims, sum(self._rule(key).cosmetic for key in suspects.values()) > 1
                    )
        for key, variant in self._aliased(address, domain):
            if not variant.signature.is_shell:
                self._meet(key, variant)
                return self._match(url_id, variant, [Claim(key, "")], False)
        return None

    def may_repeat(self, address: Address, others: Iterable[Address]) -> bool:
        """Return whether a URL differs from one of these only in suspected parameters."""
        variants = [other for other in others if other.base == address.base and other.url != address.url]
        if not variants:
            return False
        suspects = self._suspects(address).keys()
        return any(suspects >= set(address.differences(variant)) for variant in variants)

    def _match(self, url_id: int, variant: Fetched, claims: list[Claim], among_switches: bool) -> Match:
        wanted = False
        for key, value in claims:
            rule = self._rule(key)
            if rule.group(value) == OTHER_VALUES and self._tables.file(digest("met", key, value)):
                rule.other_values += 1
                self._tables.put(key, rule)
            others = (claim for other, tests in self.samples.items() if other != url_id for claim in tests)
            under_way = [rule.group(claim.value) for claim in others if claim.key == key]
            if not self._tables.filed(digest("pair", key, variant.signature.identity, value), 1):
                wanted |= rule.wants_sample(value, under_way, among_switches=among_switches)
        if len(claims) > 1 and not all(self._rule(key).combined for key, _ in claims):
            wanted |= not any(len(tests) > 1 for other, tests in self.samples.items() if other != url_id)
        return Match(variant, claims, all(self._rule(key).holds for key, _ in claims), wanted)

    def _meet(self, key: int, variant: Fetched) -> None:
        if self._tables.file(digest("met", key, variant.signature.identity)):
            rule = self._rule(key)
            rule.met += 1
            self._tables.put(key, rule)

    def _meet_parameter(self, address: Address, name: str, variant: Fetched) -> list[int]:
        """Return the rules that this page is evidence for: a section's rule hears little of any one shape."""
        own, wide = self._suspect(address, name)
        self._meet(own, variant)
        if not _is_covered(self._rule(own), self._rule(wide)):
            return [own]
        self._meet(wide, variant)
        return [own, wide]

    # After a fetch.

    def is_tested_by(self, address: Address, domain: str, parent: Address | None) -> bool:
        """Return whether a page has a variant or an alias to be compared with, given the page that it was found on."""
        if parent and parent.base == address.base and address.parameters:
            names = address.differences(parent)
            rule = self._tables.get(self._keys(address, names[0])[0], Rule)
            if len(names) == 1 and not (rule and rule.refuted):
                return True
        suspects = self._suspects(address)
        return bool(suspects and any(self._variants(address, suspects))) or any(self._aliased(address, domain))

    def learn(self, page: Fetched, domain: str, relatives: list[Fetched], canonical: str | None) -> Fetched | None:
        """Compare a page with its variants and these ``relatives``. Return one that it repeats, perhaps resized.

        A skimmed page differs from all others, and so refutes the rule of a variant that was in flight beside it.
        """
        address, repeated = page.address, None
        if page.signature.is_shell:
            return None
        if canonical and (named := parse(canonical)).base == address.base and named.url != address.url:
            for name in address.differences(named):  # only a reason to test them early
                self._name(address, name)
        suspects = self._suspects(address)
        variants = list(self._variants(address, suspects)) if suspects else []
        neighbours = [variant for variant in variants if len(address.differences(variant.address)) == 1]
        unexplained = None
        for other in {other.id: other for other in (*variants[:1], *neighbours[:4], *relatives)}.values():
            if other.address.base != address.base or other.address.url == address.url:
                continue
            names = address.differences(other.address)
            if likeness := self._pages.likeness(page, other):
                repeated = repeated or other
                page.signature = page.signature._replace(identity=repeated.signature.identity)
                self._agree_on(page, other, names, likeness)
            elif len(names) == 1:
                self._refute_parameter(page, other, names[0])
            elif other in variants:
                unexplained = names
        if unexplained and set(unexplained) <= set(self._suspects(address)):
            self._doubt(address, unexplained)
        self._learn_aliases(page, domain, relatives)
        return repeated

    def _suspect(self, address: Address, name: str) -> tuple[int, int]:
        keys = self._keys(address, name)
        what = {ORDER: "the order of parameters", "": "a query without a name"}.get(name, f"?{name}=")
        for key, where in zip(keys, (address.shape, address.section), strict=True):
            if self._tables.get(key, Rule) is None:
                self._tables.put(key, Rule(f"{what} makes no difference on {address.origin}{where}"))
        return keys

    def _name(self, address: Address, name: str) -> None:
        key = digest("names", address.origin, address.section)
        names = self._tables.get(key) or []
        if name not in names and len(names) < MAX_NAMES:
            self._tables.put(key, [*names, name])
        self._suspect(address, name)

    def _agree_on(self, page: Fetched, other: Fetched, names: list[str], likeness: Likeness) -> None:
        for name in names[:MAX_NAMES]:
            self._name(page.address, name)
            for key in self._meet_parameter(page.address, name, other):
                self._agree(Claim(key, _value(page.address, name)), page, other)
            for key in self._keys(page.address, name):
                rule = self._rule(key)
                rule.cosmetic |= len(names) == 1 and likeness != Likeness.SAME
                rule.combined |= len(names) > 1
                self._tables.put(key, rule)

    def _agree(self, claim: Claim, page: Fetched, other: Fetched) -> None:
        rule, content = self._rule(claim.key), other.signature.identity
        if not rule.refuted and self._tables.file(digest("pair", claim.key, content, claim.value)):
            group = rule.group(claim.value)
            rule.pairs[group] = rule.pairs.get(group, 0) + 1
            rule.contents += self._tables.file(digest("held", claim.key, content))
            rule.example = rule.example or [page.address.url, other.address.url]
            self._tables.put(claim.key, rule)

    def _refute(self, key: int, page: Fetched, other: Fetched) -> None:
        if not (rule := self._rule(key)).refuted:
            rule.refuted, rule.example = True, [page.address.url, other.address.url]
            self._tables.put(key, rule)
            self._release(key)

    def _refute_parameter(self, page: Fetched, other: Fetched, name: str) -> None:
        keys = self._suspect(page.address, name)
        if self._rule(keys[0]).doubted:  # the culprit is found, which clears the others
            for cleared in self._suspects(page.address):
                self._set_doubt(page.address, cleared, doubted=False)
        for key in keys:
            self._refute(key, page, other)

    def _doubt(self, address: Address, names: list[str]) -> None:
        for name in names:
            for key in self._set_doubt(address, name, doubted=True):
                self._release(key)

    def _set_doubt(self, address: Address, name: str, *, doubted: bool) -> tuple[int, int]:
        keys = self._suspect(address, name)
        for key in keys:
            self._rule(key).doubted = doubted
            self._tables.put(key, self._rule(key))
        return keys

    def _learn_aliases(self, page: Fetched, domain: str, relatives: list[Fetched]) -> None:
        list_key = digest("aliases", domain)
        for other in relatives:
            if (alias := Alias.between(page.address, other.address)) is None:
                continue
            key = digest("alias", domain, *alias)
            if self._tables.get(key, Rule) is None and self._pages.likeness(page, other) > Likeness.RESIZED:
                self._tables.put(key, Rule(f"{alias} on {domain}"))
                known = [*(self._tables.get(list_key) or ()), list(alias)]
                if len(known) > MAX_NAMES:  # most are accidents, which no second page ever bears out
                    known.remove(min(known, key=lambda fields: self._rule(digest("alias", domain, *fields)).contents))
                self._tables.put(list_key, known)
        for key, other in list(self._aliased(page.address, domain)):
            if self._pages.likeness(page, other) > Likeness.RESIZED:
                self._meet(key, other)
                self._agree(Claim(key, ""), page, other)
            else:
                self._refute(key, page, other)
                known = self._tables.get(list_key)
                self._tables.put(list_key, [fields for fields in known if digest("alias", domain, *fields) != key])


def _is_covered(own: Rule, wide: Rule) -> bool:
    """Whether a shape has too few pages to prove a rule of its own."""
    return own.met <= (MIN_CONTENTS if wide.holds and not own.holds else 1)


def _value(address: Address, name: str) -> str:
    return address.parameters.get(name, ABSENT)[:200]
