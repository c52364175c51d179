"""The estimator and the policies, against their papers."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import gammainc

from strategies import Copies, History, RevisitPolicy
from strategies.revisit import POLICIES, rates
from strategies.revisit.classic import gain

SECOND = 1 / 86_400
RATES = np.arange(1.0, 6)
each_policy = pytest.mark.parametrize("policy", [policy() for policy in POLICIES.values()], ids=list(POLICIES))


@pytest.mark.parametrize(("visits", "changes", "gap"), [(10, 3, 1), (10, 0, 7), (10, 10, 7), (1, 1, 0.01), (64, 1, 30)])
def test_even_gaps_give_chos_estimate(visits, changes, gap):
    found = rates.estimate([gap] * visits, [visit < changes for visit in range(visits)])
    assert found == pytest.approx(-math.log((visits - changes + 0.5) / (visits + 0.5)) / gap)


def test_uneven_gaps_solve_the_likelihood_equation():
    busy, quiet = [0.001, 6, 3, 400], [4, 7]
    rate = rates.estimate(busy + quiet, [True] * 4 + [False] * 2)
    assert sum(gap / math.expm1(rate * gap) for gap in busy) == pytest.approx(sum(quiet) + np.mean(busy + quiet) / 2)


def test_the_estimate_finds_the_true_rate():
    random = np.random.default_rng(0)
    gaps = random.exponential(2, 5000)
    assert rates.estimate(gaps.tolist(), (random.poisson(0.7 * gaps) > 0).tolist()) == pytest.approx(0.7, rel=0.05)


def frequencies(name, rate, budget):
    """The visits a day at which all pages are equally urgent, which is where visiting the most urgent one settles."""

    def at(level):
        low, high = np.full(len(rate), 1e-6), np.full(len(rate), 1e6)
        for _ in range(40):
            middle = np.sqrt(low * high)
            over = POLICIES[name]().urgency(Copies(rate, middle, np.ones(len(rate)))) > level
            low, high = np.where(over, low, middle), np.where(over, middle, high)
        return 1 / high

    return at(brentq(lambda level: at(level).sum() - budget, 1e-3, 100))


@pytest.mark.parametrize(("name", "freshness"), [("optimal", 0.374), ("uniform", 0.365), ("proportional", 0.317)])
def test_chos_example(name, freshness):
    visits = frequencies(name, RATES, 5)
    assert np.mean(-np.expm1(-RATES / visits) * visits / RATES) == pytest.approx(freshness, abs=0.001)
    if name == "optimal":
        assert visits == pytest.approx([1.15, 1.36, 1.35, 1.14, 0], abs=0.01)


def test_harmonic_has_kolobovs_optimum():
    visits = frequencies("harmonic", RATES, 5)
    assert RATES / (visits * (visits + RATES)) == pytest.approx(np.full(5, 1 / (visits[0] * (visits[0] + 1))))
    assert visits.min() > 0.5


def test_the_gain_is_exact_at_every_size():
    waited = np.geomspace(1e-12, 1e3, 500)
    assert gain(np.full(500, 2.0), waited) == pytest.approx(gammainc(2, 2 * waited) / 2, rel=1e-7, abs=0)


@each_policy
@pytest.mark.parametrize("rate", [0, 1e-5, 0.1, 1000])
def test_urgency_grows_from_a_second_to_years(policy, rate):
    waited = np.concatenate([[0], np.geomspace(SECOND, 3650, 200)])
    assert (np.diff(policy.urgency(Copies(np.full(201, rate), waited, np.ones(201)))) > 0).all()


@each_policy
def test_all_but_uniform_heed_importance(policy):
    light, heavy = policy.urgency(Copies(np.ones(2), np.ones(2), np.array([0.5, 1.5])))
    assert (heavy > light) == (type(policy) is not POLICIES["uniform"])


@each_policy
@pytest.mark.parametrize("gaps", [[], [0], [0] * 64, [SECOND, 3650], [3650] * 64])
@pytest.mark.parametrize("changed", [False, True])
def test_any_history_has_a_rate(policy, gaps, changed):
    history = History(gaps, [changed] * len(gaps))
    assert 0 <= policy.rate(history) < math.inf
    assert RevisitPolicy().rate(history) > 0


def test_a_trial_run_after_the_crawl_teaches_nothing():
    auto = POLICIES["auto"]()
    assert auto.rate(History([3 * SECOND], [False])) == auto.rate(History([], []))


def test_auto_favours_recent_changes():
    auto, changed = POLICIES["auto"](), [True] * 2 + [False] * 18
    assert auto.rate(History([7] * 20, changed[::-1])) > 5 * auto.rate(History([7] * 20, changed))
