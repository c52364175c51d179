"""A plan follows the policy, within the least and greatest intervals."""

import math

import numpy as np
import pytest

from strategies import Copies, RevisitPolicy
from strategies.revisit import POLICIES
from strategies.revisit.planning import batch_size, plan


class ByRate(RevisitPolicy):
    """It never lets go of its favourites."""

    def urgency(self, copies):
        return copies.rate


def choose(rate, waited=1, least=0, greatest=math.inf, policy=ByRate, count=3, visits_per_day=100, interval=1):
    rate, waited, least, greatest = (np.full(len(rate), value, float) for value in (rate, waited, least, greatest))
    pace = {"count": count, "visits_per_day": visits_per_day, "interval": interval}
    return plan(policy(), Copies(rate, waited, np.ones(len(rate))), least, greatest, **pace).tolist()


@pytest.mark.parametrize("count", [0, 1, 7, 49, 50, 1000])
def test_best_first_and_ties_by_position(count):
    rate = np.random.default_rng(0).choice([-math.inf, 0, 1, 2, math.inf], 50)
    assert choose(rate, count=count) == np.argsort(-rate, kind="stable")[:count].tolist()


@pytest.mark.parametrize("policy", POLICIES.values())
def test_no_pages(policy):
    assert choose([], policy=policy) == []


def test_the_least_interval_holds_even_against_the_greatest():
    assert choose([3, 2, 1], waited=[1, 2, 3], least=2, greatest=[0.5, 9, 9]) == [1, 2]


@pytest.mark.parametrize("speed", [0, 100, 1e30, math.inf])
def test_overdue_pages_go_first_and_only_they(speed):
    assert choose([1, 2, 3, 4, 5], [900, 11, 5, 1, 1], greatest=10, visits_per_day=speed)[:2] == [0, 1]
    assert not speed or choose([1, 2, 3, 4, 5], [900, 11, 5, 1, 1], greatest=10, visits_per_day=speed)[2] == 4


def test_the_users_interval_replaces_patience():
    class Patient(ByRate):
        patience = 2

    assert choose([1, 2], [7, 1], policy=Patient, interval=3) == [0, 1]
    assert choose([1, 2], [7, 1], policy=Patient, interval=3, greatest=30) == [1, 0]


@pytest.mark.parametrize(
    "greatest", [[3.2] * 300, [12] * 300, [0.5] * 10 + [10] * 290, [1] * 20 + [4] * 80 + [7] * 100 + [math.inf] * 100]
)
def test_greatest_intervals_hold_when_all_fall_due_at_once(greatest):
    greatest, seen, slot = np.array(greatest), np.zeros(300), 0
    while slot < 2500:
        for page in choose(np.arange(300), slot / 100 - seen, greatest=greatest, count=5):
            slot += 1
            seen[page] = slot / 100
            assert (slot / 100 - seen <= greatest).all()


@pytest.mark.parametrize(
    ("answer", "message"),
    [([1, math.nan], "NaN for 1"), ([1], r"the shape \(1,\)"), (1, "the shape"), (None, "None"), ("ab", "a str")],
)
def test_a_wrong_answer_is_named(answer, message):
    class Wrong(RevisitPolicy):
        def urgency(self, copies):
            return answer

    with pytest.raises(ValueError, match=rf"Wrong.urgency\(\) must .* but returned {message}"):
        choose([1, 2], policy=Wrong)


def test_a_batch_is_a_share_of_the_pages_and_ends_within_the_shortest_interval():
    assert [batch_size(pages) for pages in (0, 50, 10**5, 10**6)] == [1, 1, 1000, 10_000]
    assert batch_size(10**6, visits_per_day=1000, shortest=1) == 250
