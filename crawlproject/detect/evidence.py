"""Weighs one site's latest answers: are they its pages, or does one answer stand in for all?"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from crawlproject.detect.answers import Answer, Form, pattern
from crawlproject.detect.texts import Text

ENOUGH = 5.0
"""This many suspicious answers in a row are worth a probe."""
MAX_PATIENCE = 32
MAX_HELD = 32
RECENT_SECONDS = 600.0

TAIL = 3
"""This many may be a site's last answers without a probe, as a few deleted pages may well come last."""

# Healthy sites have rows of dead links, and of pages that are alike and bear the site's usual title.
DEAD_LINK_WEIGHT = 1 / 8
USUAL_TITLE_WEIGHT = 1 / 16


@dataclass(slots=True, eq=False)
class Evidence:
    """The answers of one site that no later one has shown to be true."""

    streak: list[Answer] = field(default_factory=list)
    good_at: float | None = None
    """When the site last showed that it works."""
    patience: int = 1
    """Doubles with each false alarm, so that a large staff section costs few probes."""
    _last_page: Text | None = None
    harmless: set[int] = field(default_factory=set)
    """The keys of pages that many addresses have shown while the site worked."""

    def add_good(self, answer: Answer, now: float) -> list[Answer]:
        """Take an answer that is surely its page. Return those that it shows to be true."""
        if self._is_target(answer):  # a login page is there even when all else is not
            return []
        if not answer.is_file:
            self.good_at = now
        return self.take([one for one in self._before(answer) if not answer.may_be_same(one)])

    def add(self, answer: Answer, now: float, parent_title: Callable[[Answer], str | None]) -> list[Answer]:
        """Take an answer that may be false. Return those that it shows to be true."""
        answer.is_target = self._is_target(answer)
        cleared = []
        if not answer.is_target:
            self._find_twins(answer, parent_title)
            cleared = self._contradicted(answer, now)
        self.streak.append(answer)
        if answer.form == Form.MISSING and not answer.was_page:
            answer.weight = DEAD_LINK_WEIGHT
        return self.take(cleared)

    def _is_target(self, answer: Answer) -> bool:
        return any(map(answer.is_reached_from, self.streak))

    def _before(self, answer: Answer) -> list[Answer]:
        """Return the answers that came before this one was asked for. A file speaks only for other files."""
        earlier = [one for one in self.streak if one.answered < answer.asked]
        return [one for one in earlier if one.is_file and not one.has_twin] if answer.is_file else earlier

    def _find_twins(self, answer: Answer, parent_title: Callable[[Answer], str | None]) -> None:
        if answer.text is None:
            return
        pages = [one for one in self.streak[-MAX_HELD:] if one.text and not one.is_target]
        twin = next((one for one in reversed(pages) if answer.shows_same(one)), None)
        if twin is None or answer.text.key in self.harmless:
            return
        answer.has_twin = twin.has_twin = True
        if not answer.was_page and not answer.text.is_gate and answer.text.all_words:
            usual = self._last_page.title if self._last_page else parent_title(answer)
            if usual is None:
                answer.weight = twin.weight = DEAD_LINK_WEIGHT
            elif usual == answer.text.title:
                answer.weight = twin.weight = USUAL_TITLE_WEIGHT
        elif not answer.was_page and self._is_one_script(answer, twin):
            answer.weight = twin.weight = USUAL_TITLE_WEIGHT
        if not twin.held:
            twin.text = None  # the latest stands for all

    def _is_one_script(self, answer: Answer, twin: Answer) -> bool:
        """Return whether twins differ only in their queries, unlike the site's pages, as links to a login form do."""
        if self._last_page is None:
            return False
        return pattern(answer.url) == pattern(twin.url) != pattern(self._last_page.document.url)

    def _contradicted(self, answer: Answer, now: float) -> list[Answer]:
        """Return the earlier answers that a site which gave one answer to everything would not have given with this."""
        is_lone = answer.form == Form.PAGE and not answer.has_twin
        if is_lone and any(map(answer.may_be_same, self.streak)):
            return []
        if answer.is_file:
            return self._before(answer) if is_lone else []
        lone_pages = [one for one in self.streak if one.form == Form.PAGE and not one.has_twin and not one.is_target]
        if is_lone:
            earlier = self._before(answer)
            self._note_good([one for one in lone_pages if one in earlier], now)
            return earlier
        # Pages that are not held are first visits, and the site worked for them if it gives something else now.
        cleared = [one for one in lone_pages if not one.held]
        self._note_good(cleared, now)
        if answer.form == Form.REDIRECT and not answer.was_page:
            place = answer.target.partition("?")[0]
            cleared += [one for one in self.streak if _is_other_redirect(one, place)]
        return cleared

    def _note_good(self, pages: list[Answer], now: float) -> None:
        if pages := [one for one in pages if not one.is_file]:
            self.good_at, self._last_page = now, pages[-1].text

    def take(self, answers: list[Answer]) -> list[Answer]:
        if answers:
            leaving = set(answers)
            self.streak = [one for one in self.streak if one not in leaving]
        return answers

    def take_all(self) -> list[Answer]:
        answers, self.streak = self.streak, []
        return answers

    def give_up_waiting(self) -> list[Answer]:
        """Return all answers, to be believed without proof. Held ones still count, or a slow crawl would lose all."""
        answers = self.take_all()
        self.streak = [replace(one, held=None) for one in answers if one.held or one.was_page][-MAX_HELD:]
        return answers

    def forget_pages(self) -> None:
        """Free the memory of the pages that are kept only for comparison."""
        self._last_page = None
        for one in self.streak:
            if not one.held:
                one.text = one.old_text = None

    def note_false_alarm(self, answers: list[Answer], now: float) -> None:
        self.good_at, self.patience = now, min(2 * self.patience, MAX_PATIENCE)
        self.harmless.update(one.text.key for one in answers if one.has_twin and one.text and not one.was_page)

    def worked_lately(self, now: float) -> bool:
        return self.good_at is not None and now - self.good_at < RECENT_SECONDS

    @property
    def suspects(self) -> list[Answer]:
        """The answers that count: all but pages that only one address has shown."""
        return [one for one in self.streak if not one.is_target and (one.form != Form.PAGE or one.has_twin)]

    def is_alarming(self) -> bool:
        """Return whether the site should be probed before it is asked for more."""
        suspects = self.suspects
        if self.patience == 1 and any(one.form == Form.CHALLENGE for one in suspects):
            return True
        if sum(one.held is not None for one in self.streak) >= MAX_HELD:
            return True
        return sum(one.weight for one in suspects) >= ENOUGH * self.patience

    @property
    def would_lose_page(self) -> bool:
        """Whether a held answer would remove a known page or replace its text."""
        return any(one.held and one.was_page and not one.is_file and not one.is_small_edit for one in self.streak)

    def needs_last_probe(self, now: float) -> bool:
        """Return whether the site should be probed, now that no further answer of it is to be expected soon."""
        suspects = self.suspects
        weight = sum(one.weight for one in suspects)
        if weight > TAIL:
            return True
        if not self.worked_lately(now):
            dead_links = sum(one.form == Form.MISSING for one in suspects)
            is_refused = any(one.form == Form.REFUSAL for one in suspects)
            is_at_stake = any(one.held and one.was_page and not one.is_small_edit for one in self.streak)
            return is_refused or max(weight, dead_links) >= TAIL or is_at_stake
        return sum(one.was_page and one.form != Form.MISSING for one in suspects) >= 2


def _is_other_redirect(answer: Answer, place: str) -> bool:
    """Return whether a first visit was redirected elsewhere than to ``place``, or is such a redirect's target."""
    if answer.was_page or answer.held:
        return False
    if answer.is_target:
        return answer.url.partition("?")[0] != place
    return answer.form == Form.REDIRECT and answer.target.partition("?")[0] != place
