"""Terms, fences and handovers, one case at a time."""

from collections import Counter

import pytest

from crawlproject.distributed.session import Expelled
from crawlproject.frontier.hosts import PolitenessSettings
from crawlproject.frontier.scope import ScopeSettings
from crawlproject.model import Mode, Via
from crawlproject.revisit.settings import DAY, RevisitSettings
from crawlproject.storage.sqlite import StoredRobots
from tests.frontier.crew import Crew
from tests.frontier.support import random_web

A, B, C = (f"http://{name}.test/" for name in "abc")


def apart(redis, path, web, strategy="bfs", **policy):
    """Two workers, of which one has A and the other B."""
    crew = Crew(redis, path, web, strategy, workers=2, seeds=[A, B], **policy)
    crew.settle(4)
    assert crew.owner(A) is not crew.owner(B)
    return crew


def test_nothing_is_committed_under_a_lost_term(redis, tmp_path):
    crew = apart(redis, tmp_path, {A: [C], B: [], C: []})
    frozen, other = crew.owner(A), crew.owner(B)
    crew.work(frozen)
    commit = frozen.commit()
    crew.expire(frozen.name)
    other.sync()
    before = crew.backup()
    with pytest.raises(Expelled):
        frozen.send(commit)
    assert crew.backup() == before
    frozen.rejoin()
    assert crew.run() == "finished"
    assert Counter(crew.log) == {A: 2, B: 1, C: 1}


def test_mail_that_came_with_a_forgotten_repeat_is_not_taken_for_other_mail(redis, tmp_path):
    crew = apart(redis, tmp_path, {A: [f"{B}1"], B: [], f"{B}1": []})
    writer, reader = crew.owner(A), crew.owner(B)
    reader.send(commit := reader.commit())
    backup = crew.backup()
    crew.work(writer)
    writer.sync()
    reader.member.apply(reader.send(commit))
    crew.restore(backup)
    with pytest.raises(Expelled):
        reader.send(reader.commit())


def test_without_faults_no_page_is_fetched_twice_and_no_host_by_two(buffers, redis, tmp_path):
    web = random_web(1, pages=200, hosts=12)
    crew = Crew(redis, tmp_path, web, workers=1, politeness=PolitenessSettings(concurrency=2))
    for step in range(30):
        if step % 5 == 4:
            crew.start() if len(crew.workers) < 3 else crew.stop(crew.workers[0])
        crew.round(1)
        for worker in crew.workers:
            crew.lease(worker)
        hosts = Counter(key for worker in crew.workers for key in {lease.host.key for lease in worker.out})
        assert max(hosts.values(), default=1) == 1
    assert crew.run() == "finished"
    assert set(crew.log) == set(web)
    assert len(crew.log) <= len(web) + 4  # what was in flight at a leave


def test_row_logs_stay_bounded_however_often_partitions_move(redis, tmp_path):
    web = random_web(2, pages=300, hosts=3, links=10)
    crew = Crew(redis, tmp_path, web, workers=1)
    for _ in range(20):
        crew.round(2)
        crew.round(2)
        crew.stop(crew.workers[0])
        crew.start()
    assert len(crew.entries("rows")) <= 3 * 4
    assert crew.run() == "finished"
    assert len(crew.entries("rows")) <= 3 * 30
    assert sorted(crew.log) == sorted(web)
    assert crew.cash() == pytest.approx(1)


@pytest.mark.parametrize("crashes", [False, True])
def test_a_seed_of_one_worker_widens_the_scope_of_all(redis, tmp_path, crashes):
    web = {A: [f"{C}deep"], B: [], C: [], f"{C}deep": []}
    crew = apart(redis, tmp_path, web, scope=ScopeSettings(form="host"))
    finder = crew.owner(A)
    crew.round()
    crew.owner(B).frontier.intake.add_seed(C)
    crew.owner(B).sync()
    finder.sync()
    if crashes:  # it has admitted the link, but has not told Redis
        finder.commit()
        crew.kill(finder)
        crew.start(finder.name)
    assert crew.run() == "finished"
    assert sorted(crew.log) == sorted(web)


def test_a_seed_that_redirects_to_another_host_widens_the_scope(redis, tmp_path):
    web = {A: C, B: [f"{C}2"], C: [f"{C}1"], f"{C}1": ["http://off.test/"], f"{C}2": []}
    crew = apart(redis, tmp_path, web, scope=ScopeSettings(form="host"))
    assert crew.run() == "finished"
    assert sorted(crew.log) == sorted(web)


def test_assets_and_sitemaps_on_other_hosts_are_fetched_but_widen_nothing(redis, tmp_path):
    web = {A: {Via.LINK: [C], Via.ASSET: [f"{C}a.png"], Via.SITEMAP: [f"{C}map"]}, B: [], f"{B}1": [], f"{C}a.png": {}}
    web[f"{C}map"] = {Via.LISTED: [f"{B}1", f"{C}1"]}
    crew = apart(redis, tmp_path, web, scope=ScopeSettings(form="host"))
    assert crew.run() == "finished"
    assert sorted(crew.log) == sorted(web)


def test_a_redirect_loop_between_workers_is_reported(redis, tmp_path):
    crew = apart(redis, tmp_path, {A: [f"{A}1"], B: [], f"{A}1": f"{B}1", f"{B}1": f"{A}1"})
    assert crew.run() == "finished"
    assert crew.failures == ["redirect loop"]


def test_endless_redirects_between_workers_end(redis, tmp_path):
    web = {A: [f"{A}0"], B: []} | {f"{(A, B)[n % 2]}{n}": f"{(B, A)[n % 2]}{n + 1}" for n in range(100)}
    crew = apart(redis, tmp_path, web)
    assert crew.run() == "finished"
    assert crew.failures == ["more than 20 redirects"]


def test_a_shorter_path_passes_through_a_page_in_a_lost_folder(redis, tmp_path):
    web = {A: [f"{A}1"], f"{A}1": [f"{A}2"], f"{A}2": [f"{A}3"], f"{A}3": [], B: [f"{A}2"]}
    crew = apart(redis, tmp_path, web, scope=ScopeSettings(max_depth=2))
    crew.work(first := crew.owner(A), 5)
    crew.stop(first)
    assert crew.run() == "finished"
    assert set(crew.log) == set(web)


def test_one_domain_has_one_owner_and_one_budget(redis, tmp_path):
    hosts = [f"http://h{n}.site.org/" for n in range(12)]
    web = {A: hosts[:6], B: hosts[6:]} | {host: [] for host in hosts}
    crew = apart(redis, tmp_path, web, politeness=PolitenessSettings(key="domain"), max_pages_per_host=5)
    assert crew.run() == "budget_reached"
    assert len(crew.log) == 2 + 5


def test_robots_pauses_and_doubts_move_with_their_host(redis, tmp_path):
    crew = apart(redis, tmp_path, {A: [], B: []})
    old, new = crew.owner(A), crew.owner(B)
    hosts, file = old.frontier.hosts, StoredRobots(1, crew.now, True, b"x\x9c\x03\x00\x00\x00\x00\x01")
    hosts.set_crawl_delay(site := hosts.site(A[:-1]), 7)
    hosts.pause(hosts.of(site), 60, "it answers 429")
    old.sender.keep_robots(site.origin, file)
    site.doubt, site.not_found = {"since": 5.0, "saw": "a login page"}, 2**64 - 1
    hosts.changed_sites.add(site)
    crew.stop(old)
    crew.round()
    crew.round()
    assert (crew.log, new.robots) == ([B], {site.origin: file})
    assert new.frontier.queues.host_of(new.id(A)).gap == 7
    moved = new.frontier.hosts.site(site.origin)
    assert (moved.doubt, moved.not_found) == (site.doubt, site.not_found)
    moved.doubt = None  # as after a probe
    crew.now += 60
    assert crew.run() == "finished"
    assert crew.log == [B, A]


@pytest.mark.parametrize("names", [["w0", "w1", "w2"], ["w1"], ["new1", "new2"], ["w0", "new1", "w2", "new2"]])
def test_a_refresh_visits_each_page_once(redis, tmp_path, names):
    web = random_web(3, pages=60, hosts=6, links=2)
    crew = Crew(redis, tmp_path, web, "backlinks")
    crew.run()
    crew.end()
    for n, url in enumerate(list(web)[::10]):
        web[url] = [*web[url][1:], f"{url}/new"] if n % 2 else [*web[url], f"{url}/new"]
        web[f"{url}/new"] = []
    crew.now, crew.log, crew.policy = crew.now + DAY, [], {"mode": Mode.REFRESH}
    for name in names:
        crew.start(name)
    assert crew.run() == "finished"
    assert sorted(crew.log) == sorted(web)


def test_a_watch_comes_back_to_every_page_through_a_handover(redis, tmp_path):
    web = random_web(4, pages=20, hosts=4, links=2)
    crew = Crew(redis, tmp_path, web, "bfs", workers=2, mode=Mode.WATCH, revisits=RevisitSettings(rate=1))
    for step in range(160):
        if step == 50:
            crew.stop(crew.workers[0])
            crew.start()
            crew.log.clear()
        crew.now += DAY
        crew.round()
    assert not any(worker.verdict for worker in crew.workers)
    assert set(crew.log) == set(web)
