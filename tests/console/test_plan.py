"""What a job runs with: the command line, then the TOML file or what the folder remembers."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from scrapy.settings import Settings

from crawlproject import CrawlError
from crawlproject.cli import approvals, remembering, secrets, tomlfile
from crawlproject.cli.arguments import parse
from crawlproject.cli.plan import make_plan
from crawlproject.options import DEFAULTS
from crawlproject.reporting import again
from crawlproject.storage import remembered
from crawlproject.storage.folder import Folder
from tests.compatibility.stored import HERE

URL = "https://example.org/"
SITE = f'[[site]]\nseeds = ["{URL}"]\n'


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    Folder(tmp_path / "mine").close()
    return tmp_path / "mine"


def plan(verb, *words):
    return make_plan(parse(verb, list(words)))


def crawled(mine, *words):
    made = plan("crawl", "mine", *words)
    remembering.save(mine, made.to_save)
    return made


def test_flags_update_what_is_remembered_and_a_file_replaces_it(mine, tmp_path):
    crawled(mine, "--deny", "/a", "--depth", "2", "--max-pages", "5")
    crawled(mine, "--depth", "3", "-s", "CRAWL_MAX_PAGES=")
    assert remembered.read(mine).settings == {"CRAWL_DENY": ["/a"], "DEPTH_LIMIT": 3}
    (tmp_path / "f.toml").write_text("[settings]\nDOWNLOAD_DELAY = 2\nRETRY_TIMES = 1\n")
    for verb in ("refresh", "watch", "retry"):
        assert plan(verb, "mine", "f.toml", "--depth", "9").to_save is None
    crawled(mine, "f.toml", "--delay", "3")
    assert remembered.read(mine).settings == {"DOWNLOAD_DELAY": 3, "RETRY_TIMES": 1}


def test_a_remembered_setting_never_blocks_a_mode(mine):
    crawled(mine, "--allow", "/a", "-s", "CRAWL_COVERAGE=0.9", "-s", "CRAWL_MAX_PAGES_PER_HOST=5")
    assert "CRAWL_COVERAGE" not in plan("refresh", "mine").settings
    assert "CRAWL_MAX_PAGES_PER_HOST" not in plan("watch", "mine").settings
    assert "CRAWL_ALLOW" not in plan("retry", "mine").settings


def test_a_folder_of_the_last_release_goes_on_with_its_last_runs_settings(tmp_path):
    shutil.copytree(HERE / "folder-1", tmp_path / "old")
    made = plan("refresh", "old", "--depth", "7")
    assert made.settings["DOWNLOAD_DELAY"] == 0 and "remembers no settings" in made.recalled
    assert "DEPTH_LIMIT" not in made.to_save.settings


def test_a_start_that_never_began_leaves_nothing_to_go_on_with():
    made = plan("watch", "mine", URL)
    assert (made.recalled, made.to_save) == ("", None)


def test_a_folder_cannot_name_code_or_files_to_write(mine):
    crafted = {
        "CRAWL_STRATEGY": "evil.Strategy",
        "CRAWL_REVISIT": ["evil.Policy"],
        "EXTENSIONS": {"evil.Extension": 1},
        "REDIS_PARAMS": None,
        "FEEDS": {"elsewhere.jsonl": {}},
        "LOG_FILE": "elsewhere.log",
        "CRAWL_DIR": "elsewhere",
        "HTTPCACHE_ENABLED": True,
        "DEPTH_LIMIT": 2,
    }
    remembered.write(mine, remembered.Remembered(crafted))
    made = plan("refresh", "mine")
    assert made.settings == {"DEPTH_LIMIT": 2, "REDIS_PARAMS": None, "CRAWL_DIR": "mine", "CRAWL_MODE": "refresh"}
    assert made.code_folders == []
    for settings in ({"CRAWL_SITES": [{"seeds": ["./private.txt"]}]}, {"REDIS_PARAMS": {"redis_cls": "evil.Redis"}}):
        remembered.write(mine, remembered.Remembered(settings | {"CRAWL_BACKEND": "redis"}))
        with pytest.raises(CrawlError, match="cannot be taken from the folder"):
            plan("refresh", "mine")


@pytest.mark.parametrize("text", ["", "[]", '{"settings": 3}', '{"private_seeds": 3}', "[" * 100_000], ids=len)
def test_damaged_settings_are_not_taken_for_none(mine, text):
    (mine / remembered.FILE).write_text(text)
    with pytest.raises(CrawlError, match=r"settings\.json is damaged"):
        plan("refresh", "mine")


def login(**fields):
    return "CRAWL_SITES", [{"seeds": [URL], "login": {"url": URL, "fields": fields}}]


def headers(**given):
    return "CRAWL_SITES", [{"seeds": [URL], "headers": given}]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        login(user="ann", password="sesame"),
        login(u="ann", p="sesame"),
        login(u="${USER}", geheim="sesame"),
        login(user="ann", password="${START}sesame"),
        login(otp="${CODE}", pw="sesame"),
        login(user="ann", password="$${sesame}"),
        ("CRAWL_SITES", [{"seeds": [URL], "login": {"url": URL, "action": "https://ann:sesame@example.net/"}}]),
        headers(Authorization="Bearer sesame"),
        headers(Cookie="a=${A}; b=sesame"),
        headers(Other="sesame"),
        ("CRAWL_SITES", [{"seeds": ["https://ann:sesame@example.org/"]}]),
        ("DEFAULT_REQUEST_HEADERS", {"X-Api-Key": "sesame"}),
        ("HTTPAUTH_PASS", "sesame"),
        ("REDIS_URL", "redis://:sesame@localhost/0"),
        ("REDIS_URL", "redis://localhost/0?password=sesame"),
    ],
)
def test_a_secret_is_not_remembered_and_a_refresh_asks_for_it(mine, name, value):
    setting = f"{name}={value if isinstance(value, str) else json.dumps(value)}"
    made = crawled(mine, "-s", setting, "-s", "CRAWL_BACKEND=redis")
    assert name in made.save_warnings[0]
    assert "sesame" not in (mine / remembered.FILE).read_text() + str(made.save_warnings + made.again)
    with pytest.raises(CrawlError, match=f"needs {name}"):
        plan("refresh", "mine")
    assert plan("refresh", "mine", "-s", setting).settings[name] == value


@pytest.mark.parametrize(
    ("name", "value"),
    [
        login(user="ann", password="${SECRET}"),
        login(u="ann@example.org", p="${SECRET}", do="login", r=1),
        headers(Authorization="Bearer ${SECRET}", Cookie="a=${SECRET}; b=${SECRET}", Store="de"),
        ("REDIS_URL", "redis://ann:${SECRET}@localhost:6379/0"),
    ],
)
def test_a_reference_is_remembered_as_written(mine, monkeypatch, name, value):
    monkeypatch.setenv("SECRET", "sesame")
    crawled(mine, "-s", f"{name}={value if isinstance(value, str) else json.dumps(value)}")
    assert remembered.read(mine) == remembered.Remembered({name: value})
    recalled = plan("refresh", "mine").recalled
    assert "SECRET from the environment" in recalled and "sesame" not in recalled


@pytest.mark.parametrize(
    ("url", "has_key"),
    [
        ("https://hooks.example.org/services/T0A1B2C3D/B0E4F5G6H/q8Zr2LmX0aPw7TnB4yKc1VdE", True),
        ("https://example.org/hook?token=sesame", True),
        ("https://example.org/hook?token=${TOKEN}", False),
        ("http://localhost:8000/crawl-changes/v2", False),
        ("${HOOK_URL}", False),
    ],
)
def test_a_key_in_a_services_url_is_a_secret(url, has_key):
    assert bool(secrets.FINDERS["REDIS_URL"](url)) == has_key


@pytest.mark.parametrize(
    ("name", "value"),
    [
        login(user="ann", password="${SECRET}"),
        headers(Authorization="Bearer ${SECRET}"),
        ("CRAWL_SITES", [{"seeds": [URL], "cookies": "/home/ann/cookies.txt"}]),
        ("DEFAULT_REQUEST_HEADERS", {"X-Key": "${SECRET}"}),
        ("HTTPAUTH_PASS", "${SECRET}"),
        ("CRAWL_WEBHOOK", "https://example.net/${SECRET}"),
        ("REDIS_URL", "redis://:${SECRET}@example.net/0"),
    ],
)
def test_a_folder_sends_only_the_secrets_that_this_user_has_given_it(mine, tmp_path, monkeypatch, name, value):
    monkeypatch.setenv("SECRET", "sesame")
    theirs = remembered.Remembered({name: value, "CRAWL_BACKEND": "redis"})
    remembered.write(mine, theirs)
    for verb in ("crawl", "refresh"):
        with pytest.raises(CrawlError, match=f"needs {name}.*would send the (environment variable SECRET|cookies)"):
            plan(verb, "mine")
    assert name not in plan("refresh", "mine", "-s", f"{name}=").settings

    remembering.save(mine, theirs)
    assert name in plan("refresh", "mine").settings
    shutil.copytree(mine, tmp_path / "copy")
    (mine / remembered.FILE).write_text(
        (mine / remembered.FILE).read_text().replace("SECRET", "HOME").replace("ann", "bo")
    )
    for folder in ("copy", "mine"):
        with pytest.raises(CrawlError, match="would send"):
            plan("refresh", folder)


def test_what_the_user_gave_to_an_earlier_release_is_still_theirs(tmp_path):
    given = Path("/crawls/mine"), "DEFAULT_REQUEST_HEADERS", {"X-Key": "${KEY}", "Accept": "*/*"}
    assert approvals.objection(*given)
    place = tmp_path / "state/scrapy-crawl-strategies/approved"
    place.mkdir(parents=True)
    (place / "34d1c242653d6a5d6d96c30b3aa10f5db2afc66a7a69c11fe70355ef9d53c7c6").touch()  # as 0.2.0 wrote it
    assert approvals.objection(*given) is None


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("CRAWL_WEBHOOK=${HOOK}", None),
        ("CRAWL_WEBHOOK=https://example.net/${HOOK}", None),
        ("REDIS_URL=redis://:${HOOK}@example.net/0", None),
        ('DEFAULT_REQUEST_HEADERS={"Authorization": "Bearer ${HOOK}"}', None),
        ("CRAWL_STORE_HEADERS=X-Store", None),
        ("CRAWL_WEBHOOK=https://example.net/sesame/${HOOK}", "CRAWL_WEBHOOK=..."),
        ("REDIS_URL=redis://:sesame@example.net/0", "REDIS_URL=..."),
        ('DEFAULT_REQUEST_HEADERS={"Authorization": "Bearer sesame"}', "DEFAULT_REQUEST_HEADERS=..."),
        (
            "CRAWL_CHECK_MAP=https://a.test/=http://ann:sesame@b.test/",
            "CRAWL_CHECK_MAP=https://a.test/=http://...@b.test/",
        ),
    ],
)
def test_the_command_to_go_on_shows_a_reference_and_hides_a_secret(mine, monkeypatch, typed, shown):
    monkeypatch.setenv("HOOK", "sesame")
    made = plan("watch", "mine", "https://ann:sesame@example.org/", "-s", typed, "-o", "ftp://ann:sesame@b.test/a.csv")
    line = again.command(Settings({again.COMMAND: ["crawlproject", "watch", *made.again]}), Path("mine"))
    seed, feed = "https://...@example.org/", "ftp://...@b.test/a.csv"
    assert shlex.split(line) == ["crawlproject", "watch", "mine", seed, "-s", shown or typed, "-o", feed]


@pytest.mark.parametrize(("typed", "shown"), [("${HOOK}", "${HOOK}"), ("https://example.net/sesame${HOOK}", "...")])
def test_so_does_that_of_scrapy_crawl(typed, shown):
    words = ["scrapy", "crawl", "web", "-s", f"CRAWL_WEBHOOK={typed}"]
    assert shlex.split(again.command(Settings({again.COMMAND: words}), None))[-1] == f"CRAWL_WEBHOOK={shown}"


def test_each_of_our_settings_is_listed_as_remembered_or_not():
    listed = {*remembering.HARMLESS, *remembering.NAME_OR_CLASS, *secrets.FINDERS}
    unlisted = [name for name in DEFAULTS if name not in listed and not remembering.is_for_one_command(name)]
    assert unlisted == [], "list each in cli/remembering.py, or in cli/secrets.py if it may hold a secret"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_it_was_saved_and_its_paths_start_at_it(tmp_path, encoding):
    (jobs := tmp_path / "jobs").mkdir()
    (jobs / "seeds.txt").write_text(URL)
    (jobs / "c.txt").write_text("# Netscape HTTP Cookie File\n")
    text = 'dir = "café"\n[[site]]\nseeds = ["seeds.txt"]\ncookies = "c.txt"\n'
    (jobs / "f.toml").write_text(text, encoding, newline="\r\n")
    site = {"seeds": [str(jobs / "seeds.txt")], "cookies": str(jobs / "c.txt")}
    assert tomlfile.read(jobs.relative_to(tmp_path) / "f.toml") == {
        "CRAWL_DIR": str(jobs / "café"),
        "CRAWL_SITES": [site],
    }


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (SITE + "max_page = 3", "'max_page' is not a known key. Did you mean 'max_pages'?"),
        (SITE.replace("[[site]]", "[site]"), "[[site]], in double brackets"),
        (SITE.replace("[[site]]", "[site]") * 2, "[[site]], in double brackets"),
        (SITE.replace("site", "sites"), "'sites' is not a known key. Did you mean [[site]]?"),
        ("[setings]", "Did you mean [settings]?"),
        ("[settings]\nDOWNLOAD_DELEY = 1", "Did you mean 'DOWNLOAD_DELAY'?"),
        ("[settings]\ndownload_delay = 1", "Did you mean 'DOWNLOAD_DELAY'?"),
        ("[settings]\nMAX_PAGES = 1", "Did you mean 'CRAWL_MAX_PAGES'?"),
        (SITE + 'dir = "mine"', "Move it to the top"),
        (SITE + "USER_AGENT = 'x'", "Move it below [settings]"),
        (f'seeds = ["{URL}"]', "belongs to a site"),
        (SITE + r'deny = ["\d+"]', "line 3"),
        (SITE + r'deny = ["\d+"]', "single quotes"),
        (SITE + r'deny = ["\bold"]', "single quotes"),
        ('[settings]\nCRAWL_BOOST = { "\\bnews" = 2 }', "single quotes"),
        ('[settings]\nCRAWL_CA_CERTS = "C:\\temp"', "single quotes"),
        ("dir = “mine”", "curly quotes"),
        ("# to do", "it is empty"),
        ("dir = mine", "needs quotes"),
        ("[settings]\nCRAWL_ASSETS = True", "small letters"),
        (SITE + "login = { fields = { p = sesame } }", "line 3"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, answer):
    (tmp_path / "f.toml").write_text(text, "utf-8")
    with pytest.raises(CrawlError, match=r"^f\.toml: ") as raised:
        plan("crawl", "f.toml")
    assert answer in str(raised.value) and "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        (["crawl"], "Nothing to crawl"),
        (["crawl", "--dir", "new"], "Nothing to crawl"),
        (["crawl", "mnie"], "no seed file"),
        (["crawl", "missing.toml"], "Cannot read missing.toml"),
        (["refresh", "new"], "new is not a crawl folder"),
        (["refresh", URL], "Name the folder"),
    ],
)
def test_a_job_without_anything_to_crawl_is_refused(words, answer):
    with pytest.raises(CrawlError, match=answer):
        plan(*words)
