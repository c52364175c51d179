"""Workers in one process, stepped by hand against a real Redis, with a clock that the test controls."""

import json
from collections import Counter
from contextlib import suppress
from itertools import count

import numpy as np

from crawlproject.distributed import losses, wire
from crawlproject.distributed.inbox import Receivers
from crawlproject.distributed.server import Server
from crawlproject.distributed.session import Expelled, Session, Terms
from crawlproject.distributed.state import WorkerState
from crawlproject.formats import urls
from crawlproject.frontier.failures import FailurePolicy
from crawlproject.model import Change, Links, Mode, PageState, Presence, Reason, State, Via, Visit
from crawlproject.runtime.ending import Ending
from crawlproject.storage.sqlite import SqliteStore
from tests.frontier.building import build_frontier

LEASE = 3600  # none runs out by itself, however slow the machine
_names = count()


def new_server(client):
    return Server(client, f"crawl{next(_names)}")


class Worker:
    """What `runtime.worker` does with a session and a member, one step at a time."""

    def __init__(self, server, name, store, strategy, policy, clock, executor=None):
        self.name, self.store, self.out, self.verdict = name, store, [], ""
        terms = Terms(
            fixed={}, scope={}, mode=policy.get("mode", Mode.CONTINUE), budgets={}, pages=policy.get("max_pages", 0)
        )
        run = store.meta().get("run", 0)
        self.session = Session(server, name, name, terms, LEASE, f"{server.name}:start_urls", "", run)
        joined = self._join()
        self.frontier, self.sender = build_frontier(store, strategy, clock, executor, self.session.run, **policy)
        self.robots = {}
        receivers = Receivers(lambda entry: False, self.robots.__setitem__, self.frontier.filters[0].borrow)
        self.loss = losses.find(server, self.sender.counter)
        self.member = WorkerState(self.frontier, store, self.sender, name, receivers, joined.state, self.loss)
        self._ending = Ending(self.frontier, FailurePolicy(), lambda: None)

    def _join(self):
        joined, server = self.session.join(), self.session.server
        server.client.hset(f"{server.prefix}meta", "gathered_at", 0)  # nobody waits for a partition's last owner
        return joined

    def rejoin(self):
        self.member.begin_term(self._join().state)
        self.verdict = ""

    def own_verdict(self):
        frontier = self.frontier
        if frontier.leases or frontier.catch_up() or frontier.has_ready() or self.member.allowance.needs_more:
            return ""
        return self._ending.reason() or ""

    def commit(self, verdict=None):
        """The folder's commit. Return Redis's."""
        verdict = self.own_verdict() if verdict is None else verdict
        self.frontier.commit()
        return self.member.commit(verdict)

    def send(self, commit):
        return self.session.exchange(commit, set(self.member.ownership.partitions).__contains__)

    def sync(self, repeats=0, verdict=None):
        """`repeats` answers are lost on their way."""
        commit = self.commit(verdict)
        try:
            reply = [self.send(commit) for _ in range(repeats + 1)][-1]
        except Expelled:
            self.rejoin()
        else:
            self.member.apply(reply)
            self.verdict = reply.fields["verdict"]

    @property
    def is_waiting(self):
        """Whether a lone worker needs a commit to go on: for the hosts that it has found, or for a grant."""
        frontier, state = self.frontier, self.frontier.table.state[: self.frontier.table.size]
        return (state == State.ELSEWHERE).any() or (self.member.allowance.needs_more and not frontier.has_ready())

    def leave(self, verdict=""):
        self.frontier.run.ended = bool(verdict)
        self.frontier.commit(closing=True)
        commit = self.member.commit(verdict, leaving=True)
        commit.fields["was_quiet"] = bool(self.verdict)
        with suppress(Expelled):
            self.send(commit)

    def id(self, url):
        return self.frontier.intake.index.get(urls.key(url))

    def owns(self, url):
        return self.id(url) >= 0 and not self.sender.is_elsewhere(self.id(url))


class Crew:
    """`web` is {url: [url]}. In place of the links, a string is a redirect, a number is an error's status, and a
    dict has links by `Via`."""

    def __init__(self, client, path, web, strategy="opic", workers=3, seeds=None, **policy):
        self.server, self.path, self.web, self.strategy = new_server(client), path, web, strategy
        self.seeds, self.policy = seeds or [next(iter(web))], policy
        self.now, self.log, self.failures, self.workers, self.names = 1e6, [], [], [], (f"w{n}" for n in count())
        for _ in range(workers):
            self.start()

    def key(self, name):
        return self.server.prefix + name

    def file(self, name):
        return self.path / f"{self.server.name}-{name}"

    def visits(self):
        """The URL and the change of each visit in the workers' folders."""
        query = "SELECT urls.url, change FROM visits JOIN urls ON urls.id = visits.url ORDER BY visits.id"
        return [row for worker in self.workers for row in worker.store.select(query)]

    def start(self, name=None, seeds=None):
        name = name or next(self.names)
        path = self.file(name)
        store = SqliteStore.connect(path, create=not path.exists())
        store._db.execute("PRAGMA synchronous = OFF")
        worker = Worker(self.server, name, store, self.strategy, self.policy, lambda: self.now)
        for seed in self.seeds if seeds is None else seeds:
            worker.frontier.intake.add_seed(seed)
        self.workers.append(worker)
        return worker

    def kill(self, worker):
        worker.store.close()
        self.workers.remove(worker)

    def stop(self, worker, verdict=""):
        for lease in worker.out:
            worker.frontier.retry(lease, keep_place=False)
        worker.leave(verdict)
        self.kill(worker)

    def end(self):
        for worker in list(self.workers):
            self.stop(worker, worker.verdict)

    def expire(self, name):
        if text := self.server.client.hget(self.key("workers"), name):
            self.server.client.hset(self.key("workers"), name, json.dumps(json.loads(text) | {"expires": 0}))

    def backup(self):
        client = self.server.client
        return {key: client.dump(key) for key in client.keys(self.key("*"))}

    def restore(self, backup):
        self.server.client.delete(*self.server.keys())
        for key, value in backup.items():
            self.server.client.restore(key, 0, value)

    def lease(self, worker):
        if lease := worker.member.is_current and worker.frontier.lease():
            worker.frontier.sent(lease)
            worker.out.append(lease)
            self.log.append(lease.url)
        return lease

    def finish(self, worker, lease):
        worker.out.remove(lease)
        worker.frontier.finish(lease, self.visit(worker, lease))

    def visit(self, worker, lease):
        found, copy = self.web[lease.url], worker.store.page_states.get(lease.id) or PageState()
        if isinstance(found, int):
            failure = (State.FAILED, Reason.SERVER_ERROR) if found >= 500 else ()
            return Visit(*failure, status=found, page_state=copy)
        if isinstance(found, str):
            redirects = worker.frontier.redirects
            if problem := redirects.check(lease.id, worker.id(found), sets_cookie=False, spelling="", limit=20):
                self.failures.append(problem)
                return Visit(State.FAILED, Reason.BAD_REDIRECT, problem)
            return Visit(reason=Reason.REDIRECTED, links=[Links(Via.REDIRECT, [found])])
        groups = found if isinstance(found, dict) else {Via.LINK: found}
        digest = urls.key(f"http://a.test/{found}") >> 8
        change = Change.UNCHANGED if copy.digest == digest else Change.CHANGED
        change = change if copy.standing == Presence.PRESENT else Change.NEW
        copy.standing, copy.digest = Presence.PRESENT, digest
        return Visit(links=[Links(*group) for group in groups.items()], change=change, page_state=copy)

    def work(self, worker, pages=3):
        for _ in range(pages):
            if not (worker.out or self.lease(worker)):
                break
            self.finish(worker, worker.out[0])

    def round(self, pages=3):
        self.now += 0.25
        for worker in self.workers:
            self.work(worker, pages)
            worker.sync()

    def settle(self, rounds=8):
        for _ in range(rounds):
            self.round(0)

    def run(self, pages=3, rounds=400):
        """To the first verdict, at which a real worker would exit."""
        for _ in range(rounds):
            self.round(pages)
            if verdicts := [worker.verdict for worker in self.workers if worker.verdict]:
                return verdicts[0]
        raise AssertionError(f"it hangs: {self.server.client.hgetall(self.key('workers'))}")

    def owner(self, url):
        (worker,) = (worker for worker in self.workers if worker.owns(url))
        return worker

    def number(self, url, name="score"):
        worker = self.owner(url)
        return worker.frontier.table.columns[name].item(worker.id(url))

    def entries(self, kind):
        client = self.server.client
        return [entry for key in client.keys(self.key(f"{kind}:*")) for entry in client.lrange(key, 0, -1)]

    def rows(self):
        """Redis's latest row for each key."""
        dtype = wire.row_type(self.workers[0].frontier.table)
        return {row["key"]: row for entry in self.entries("rows") for row in wire.rows(entry, dtype)}

    def cash(self):
        """All of OPIC's that Redis holds."""
        states = [Counter(json.loads(state)) for state in self.server.client.hvals(self.key("states"))]
        updates = [update for entry in self.entries("mail") for update in wire.message(entry).updates]
        in_mail = sum(np.sum(update.values) for update in updates if update.number == "score")
        virtual = sum(state["paid_in"] - state["paid_out"] for state in states)
        return sum(row["score"] for row in self.rows().values()) + in_mail + virtual
