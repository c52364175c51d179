"""An edit is a change. A clock, and what differs between two immediate fetches, is not."""

import base64
import cProfile
import pstats
import random
import uuid
from datetime import UTC, datetime, timedelta, timezone

import pytest

from strategies.revisit.alignment import hunks
from strategies.revisit.changes import MAX_LINES, MAX_NOISE, Version, confirm, differs, fingerprint

NOON, DAY = 1_800_014_400.0, 86_400  # 15 January 2027, 12:00 UTC
WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in ("n", "ll", "sk", "rt")]
CLOCKS = [
    "It is %H:%M",
    "It is %H:%M:%S now. We open at 9:00 and close at 17:30",
    "%I:%M %p",
    "%I:%M:%S",
    "%Y-%m-%dT%H:%M:%S.%f%z",
    "%Y-%m-%d %H:%M:%S",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %e %H:%M:%S %Y",
    "%a %b %e %H:%M:%S UTC %Y",
    "Made on %A, %B %d, %Y at %I:%M %p",
    "%H:%M, %d.%m.%Y",
    "%m/%d/%y %H:%M",
    "%d/%b/%Y:%H:%M:%S %z",
    "%Y年%m月%d日 %H:%M",
    "%A %d %B %Y\n%H:%M",
    "Made at {seconds}",
    "Made at {seconds}.25",
    '"now": {seconds}123,',
]


@pytest.fixture(params=[lambda version: version, fingerprint], ids=["text", "fingerprint"])
def kept(request):
    return request.param


def version(text, at=NOON):
    return Version(text.encode().split(b"\n"), at)


def clock(form, at, quarters=0):
    return datetime.fromtimestamp(at, timezone(timedelta(minutes=15 * quarters))).strftime(form).format(seconds=int(at))


@pytest.mark.parametrize("form", CLOCKS)
def test_a_clock_is_no_change_but_a_price_beside_it_is(form, kept):
    rng = random.Random(form)
    for _ in range(40):
        quarters, start = rng.randint(-48, 56), NOON + rng.uniform(-4000, 4000) * DAY
        later = start + rng.choice([2, 70, 3 * 3600 + 7, DAY, 400.3 * DAY])
        old, same, dearer = (
            version(f"Shop\nTea {price}. {clock(form, at - rng.random(), quarters)}\nBye", at)
            for price, at in [(3, start), (3, later), (4, later)]
        )
        assert not differs(kept(old), same), (old, same)
        assert differs(kept(old), dearer), (old, dearer)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("We open at 9:00", "We open at 10:00"),
        ("We open at 9:00", "We open at 9:15"),
        ("We open at 9:05", "We open at 9:20"),
        ("9:00 am", "9:00 pm"),
        ("Trains: 12:00 12:15 12:30", "Trains: 12:00 12:20 12:30"),
        ("Concert on 3 May 2027 at 12:00", "Concert on 4 May 2027 at 12:00"),
        ("Today is 2027-01-15", "Today is 2027-01-16"),
        ("2027-01-15 12:00", "2027-01-17 12:00"),
        ("Call 1800014400", "Call 1800014401"),
    ],
)
def test_times_that_are_content_change_even_for_a_nightly_fetch_on_the_hour(old, new, kept):
    assert differs(kept(version(old)), version(new, NOON + DAY))
    assert confirm(kept(version(old)), version(new, NOON + DAY), version(new, NOON + DAY + 1)) == (True, b"")


def test_summer_time_is_no_change(kept):
    old, new = (version(clock("%F %T", at, zone), at) for at, zone in [(NOON + 7, 4), (NOON + 99 * DAY + 31, 8)])
    assert not differs(kept(old), new)


def test_order_counts(kept):
    assert differs(kept(version("a\nb\nc")), version("b\na\nc"))


def sentence(rng, count=6):
    return " ".join(rng.choices(WORDS, k=count))


def item(n):
    return f"Article {WORDS[n]}\nlink: http://h.test/{WORDS[n]}"


NOISES = {
    "token": lambda rng, at: f"Request {rng.randbytes(8).hex()} was served",
    "bare token": lambda rng, at: base64.b64encode(rng.randbytes(24)).decode(),
    "counter": lambda rng, at: f"Seen {int(at - NOON) + 100} times",
    "nonce": lambda rng, at: f"Log in\nlink: http://h.test/login?next=a&nonce={uuid.UUID(int=rng.getrandbits(128))}",
    "token and clock": lambda rng, at: f"{clock('%F %H:%M', at)} id {rng.getrandbits(60)} open 9:00",
    "advert": lambda rng, at: f"{sentence(rng)}\nlink: http://ads.test/{rng.getrandbits(40)}",
    "labelled advert": lambda rng, at: f"Advert: {sentence(rng, rng.randint(4, 8))}",
    "shuffle": lambda rng, at: "\n".join(map(item, rng.sample(range(8), 8))),
    "shuffle and token": lambda rng, at: "\n".join([*map(item, rng.sample(range(8), 8)), rng.randbytes(8).hex()]),
}


def shop(noise, seed=0):
    rng = random.Random(seed)

    def fetch(at, before="Tea costs 3.50", after="Milk costs 1.20"):
        return version("\n".join(filter(None, ["Shop", "Welcome", before, noise(rng, at), after, "Bye"])), NOON + at)

    return fetch


@pytest.mark.parametrize("name", NOISES)
def test_noise_is_excused_and_edits_beside_it_are_not(name, kept):
    edits = [
        {"before": "Tea costs 3.60"},
        {"after": "Milk costs 1.25"},
        {"before": ""},
        {"after": "Milk costs 1.20\nNew"},
    ]
    quiet = 0
    for seed in range(20):
        fetch = shop(lambda rng, at: NOISES[name](rng, NOON + at), seed)
        old = kept(fetch(0))
        changed, noise = confirm(old, fetch(DAY + 200), fetch(DAY + 201))
        assert not changed, seed
        quiet += not differs(old, fetch(2 * DAY + 500), noise)
        for edit in edits:
            first, second = fetch(2 * DAY, **edit), fetch(2 * DAY + 1, **edit)
            assert differs(old, first, noise), (seed, edit)
            assert confirm(old, first, second, noise)[0], (seed, edit)
    assert quiet >= 15 or (name == "token and clock" and kept is fingerprint)


@pytest.mark.parametrize("noise", ["{hex}", "for {words}", "（令牌{hex}）"])
def test_a_price_in_the_same_paragraph_as_noise(noise):
    rng = random.Random(1)

    def fetch(price, at):
        return version(f"Shop\nTea ${price} {noise.format(hex=rng.randbytes(8).hex(), words=sentence(rng))}", NOON + at)

    old = fetch(3, 0)
    changed, known = confirm(old, fetch(3, 10), fetch(3, 11))
    assert not changed
    assert confirm(old, fetch(4, 10), fetch(4, 11))[0]
    assert differs(old, fetch(4, 20), known) and differs(fingerprint(old), fetch(4, 20), known)
    if "hex" in noise:
        assert confirm(fingerprint(old), fetch(4, 20), fetch(4, 21))[0]


def test_noise_remembers_the_words_around_a_counter_for_a_fingerprint():
    def fetch(price, views):
        return version(f"Tea ${price}, seen {views} times")

    old = fingerprint(fetch(3, 1))
    assert confirm(old, fetch(4, 7), fetch(4, 8), confirm(old, fetch(3, 4), fetch(3, 5))[1])[0]


def test_a_price_in_a_shuffled_list(kept):
    rng = random.Random(2)

    def fetch(price):
        return version("\n".join(rng.sample([f"Tea {price}", *WORDS[:7]], 8)))

    assert all(confirm(kept(fetch(3)), fetch(4), fetch(4))[0] for _ in range(30))


def test_links_drawn_at_random_are_mostly_excused(kept):
    fetch = shop(lambda rng, at: "\n".join(map(item, rng.sample(range(60), 5))))
    assert sum(confirm(kept(fetch(0)), fetch(9), fetch(10))[0] for _ in range(100)) <= 10
    assert all(confirm(kept(fetch(0)), fetch(9, "Tea costs 4"), fetch(10, "Tea costs 4"))[0] for _ in range(100))


@pytest.mark.parametrize("token", ["", " {}", "\n{}"])
@pytest.mark.parametrize("prices", [(3, 3, 4), (3, 5, 4)])
def test_an_edit_between_the_two_fetches_is_not_noise_for_long(prices, token):
    def fetch(price, at):
        return version(f"Shop\nTea costs {price} here{token.format(1000 + at)}\nBye", NOON + at)

    old, first, second = map(fetch, prices, (0, 10, 11))
    noise = confirm(old, first, second)[1]
    assert differs(old, fetch(4, 20), noise)
    assert confirm(old, fetch(4, 20), fetch(4, 21), noise)[0]
    assert differs(old, fetch(6, 9 * DAY), noise)


def test_noise_that_is_seen_twice_lasts_longer_but_not_for_good(kept):
    fetch = shop(NOISES["token"])
    old = kept(fetch(0))
    noise = confirm(old, fetch(20), fetch(21), confirm(old, fetch(10), fetch(11))[1])[1]
    assert [differs(old, fetch(days * DAY), noise) for days in (30, 33, -1)] == [False, True, True]


def test_what_is_stored_is_small_and_holds_no_text():
    fetch = shop(NOISES["token"])
    stored = fingerprint(fetch(0)), confirm(fetch(0), fetch(1), fetch(2))[1]
    assert len(stored[0]) == 12 + 4 * 7 and len(stored[1]) < 150
    assert not any(word in data for data in stored for word in (b"Tea", b"Request"))


@pytest.mark.parametrize("at", [-1e18, 0, 1e18, float("nan"), float("inf")])
def test_damaged_state_and_absurd_times_raise_nothing(at):
    new = version("It is 12:00 on 2027-01-15", at)
    assert differs(b"", new, b"junk") and differs(b"\xff" * 15, new)
    assert confirm(fingerprint(new), version("a 1", at), version("a 2", at), b"junk")[0] in (True, False)


def test_a_long_page_has_a_bounded_fingerprint():
    lines = [b"%d" % n for n in range(MAX_LINES + 1000)]
    old = fingerprint(Version([*lines, b"12:00"], NOON))
    assert len(old) < 4 * MAX_LINES + 100
    assert not differs(old, Version([*lines, b"12:07"], NOON + 420))
    lines[MAX_LINES // 2 + 5] = b"edited"
    assert differs(old, Version([*lines, b"12:07"], NOON + 420))


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: [rng.choice([b"a", b"b"]) for _ in range(20_000)],
        lambda rng: [b"%d" % n for n in rng.sample(range(10_000), 10_000)],
        lambda rng: [b" ".join(rng.choices([b"a", b"b", b"12:00"], k=20_000))],
        lambda rng: [b"%d" % (n if n % 2 else rng.getrandbits(40)) for n in range(6_000)],
    ],
)
def test_large_and_repetitive_pages_take_little_work(make):
    rng = random.Random(3)
    versions = [Version(make(rng), datetime(2027, 1, 1, tzinfo=UTC).timestamp()) for _ in range(3)]
    with cProfile.Profile() as profile:
        _, noise = confirm(*versions)
    assert len(noise) <= MAX_NOISE
    assert pstats.Stats(profile).total_calls < 200 * 20_000  # comparing each part with each would take 20_000**2


def test_hunks_turn_one_sequence_into_the_other():
    rng = random.Random(4)
    for _ in range(1000):
        one, other = (rng.choices(range(rng.randint(1, 20)), k=rng.randint(0, 20)) for _ in range(2))
        patched = list(one)
        for left, right in reversed(hunks(one, other)):
            patched[left.start : left.stop] = other[right.start : right.stop]
        assert patched == other


def test_any_three_versions_get_an_answer(kept):
    rng = random.Random(5)
    pool = [b"a", b"b", b"a 1", b"a 2", b"link: x", b"link: y", b"12:00", b"12:01 a", b"2027-01-15", b""]
    for _ in range(500):
        old, first, second = (Version(rng.choices(pool, k=rng.randint(0, 7)), NOON + 40 * n) for n in range(3))
        differs(kept(old), second, confirm(kept(old), first, second)[1])
        assert not confirm(kept(first), first, second)[0]
        assert confirm(kept(old), first, first)[0] == differs(kept(old), first)
