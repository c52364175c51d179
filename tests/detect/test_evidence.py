"""Which later answers show that an earlier one was true, and when a site is probed."""

from itertools import count

import pytest

from crawlproject.detect.answers import Answer, Form
from crawlproject.detect.evidence import Evidence
from tests.detect.nights import LOGIN, in_frame
from tests.detect.test_texts import OWLS, TEA, text

_sequence = count(1)


def answer(path, body=None, was=None, form=Form.PAGE, **facts):
    """An answer that follows all those made before. With `was`, it is held in place of that page."""
    one = Answer(hash(path), f"http://a.test{path}", form, asked=next(_sequence), answered=next(_sequence), **facts)
    one.text = body and text(path, in_frame("Site", body))
    if was:
        one.was_page, one.old_text, one.held = True, text(path, in_frame("Site", was)), object()
    return one


def add(evidence, one):
    return evidence.add(one, 0.0, lambda answer: None)


def test_a_rewritten_page_is_released_by_the_next():
    evidence, first = Evidence(), answer("/a", OWLS, was=TEA)
    assert add(evidence, first) == []
    assert add(evidence, answer("/b", TEA, was=OWLS)) == [first]


@pytest.mark.parametrize(("second", "was"), [("Back soon", TEA), ("Back later", "Two words")])
def test_a_false_page_is_not_released_by_one_like_it(second, was):
    evidence = Evidence()
    add(evidence, answer("/", "Back soon", was=TEA))
    assert add(evidence, answer("/index.html", second, was=was)) == []


def test_short_pages_in_a_large_template_may_turn_into_one():
    evidence = Evidence()
    for name in ("red", "green", "blue", "black", "white"):
        one = answer(f"/{len(evidence.streak)}", "Back soon", was=f"{name} paint")
        assert not one.is_intact and add(evidence, one) == []
    assert evidence.is_alarming()


@pytest.mark.parametrize(("modified", "is_released"), [(100.0, False), (300.0, True)])
def test_a_304_says_nothing_of_an_older_page(modified, is_released):
    evidence, held = Evidence(), answer("/a", "Back soon", was=TEA, modified=modified)
    add(evidence, held)
    assert evidence.add_good(answer("/b", modified=200.0, is_not_modified=True), 0.0) == [held] * is_released


@pytest.mark.parametrize(("body", "is_released"), [(LOGIN, False), (OWLS, True)])
def test_a_login_form_with_another_return_address_releases_no_redirect(body, is_released):
    evidence, held = Evidence(), answer("/a", was=TEA, form=Form.REDIRECT, target="http://a.test/x.php?to=/a")
    add(evidence, held)
    assert evidence.add_good(answer("/x.php?to=/b", body), 0.0) == [held] * is_released


@pytest.mark.parametrize(("last_page", "is_ban"), [("/about", False), ("/x.php?to=/", True)])
def test_links_to_a_login_form_are_no_ban(last_page, is_ban):
    evidence = Evidence()
    add(evidence, answer(last_page, TEA))
    for number in range(6):
        add(evidence, answer(f"/x.php?to=/{number}", LOGIN))
    assert evidence.is_alarming() == is_ban


def test_files_release_each_other_but_no_page():
    evidence, missing = Evidence(), answer("/a", was=TEA, form=Form.MISSING)
    add(evidence, missing)
    for number in range(50):
        add(evidence, last := answer(f"/{number}.txt", "text " * number, is_file=True))
    assert evidence.streak == [missing, last]


def test_answers_that_were_believed_without_proof_still_count():
    evidence, probes = Evidence(good_at=0.0), []
    for number in range(4):
        add(evidence, answer(f"/{number}", was=TEA, form=Form.MISSING))
        probes.append(evidence.needs_last_probe(0.0))
        evidence.give_up_waiting()
    assert probes == [False, False, False, True]


def test_a_redirect_is_described_without_its_tokens():
    redirect = answer("/a", form=Form.REDIRECT, target="http://a.test/login;jsessionid=A1B2?ticket=C3D4")
    assert redirect.describe() == "redirects, as to http://a.test/login?ticket"
