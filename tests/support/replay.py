"""pywb and Webrecorder's validator, from the environment that `make test` makes for them."""

import json
import subprocess
from http.client import HTTPConnection

import pytest

from tests.support.crawls import OFFLINE, ROOT, TIMEOUT, environment
from tests.support.daemon import Daemon

ENVIRONMENT = ROOT / ".venv" / "replay"


def python():
    if not (ENVIRONMENT / "installed").exists():
        pytest.skip("needs pywb and wacz: make .venv/replay/installed")
    return ENVIRONMENT / "bin" / "python"


def run(home, code, *args):
    """Run Python there, kept to this machine as a crawl is, and return what it prints."""
    command = [python(), "-c", code, *args]
    done = subprocess.run(command, cwd=home, env=environment(home), capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def manage(home, *commands):
    """Several `wb-manager` commands, for the price of one start."""
    code = "import json, sys, pywb.manager.manager as m\nfor words in json.loads(sys.argv[1]): m.main(words)"
    run(home, code, json.dumps(commands, default=str))


class Pywb(Daemon):
    """Serves the collections in `home`."""

    def command(self):
        guard = [f"PYTHONPATH={OFFLINE}", "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS="]
        return ["env", *guard, python(), python().with_name("wayback"), "-b", self.host, "-p", self.port]

    def ready(self):
        try:
            return self.get("/")[0] == 200
        except ConnectionError:
            return False

    def get(self, path):
        connection = HTTPConnection(self.host, self.port, timeout=TIMEOUT)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()
