"""Works out a job's folder, seeds and settings from its words, its TOML file and what the folder remembers."""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crawlproject import hints
from crawlproject.cli import names, remembering, secrets, tomlfile
from crawlproject.cli.job import Job
from crawlproject.cli.multicore import choosing
from crawlproject.formats import seeds, urls
from crawlproject.formats.passwords import mask_argument
from crawlproject.formats.printing import one_line
from crawlproject.formats.seeds.files import as_path
from crawlproject.formats.textfiles import TextFile
from crawlproject.model import CrawlError, Mode
from crawlproject.options import environment
from crawlproject.options.sites import read_sites
from crawlproject.results import folders
from crawlproject.storage import folder as crawl_folder
from crawlproject.storage import private_redis
from crawlproject.storage.remembered import Remembered

# The remembered settings that a mode would refuse, or read in another sense.
_SET_ASIDE = {
    "refresh": ("CRAWL_COVERAGE",),
    "watch": ("CRAWL_COVERAGE", "CRAWL_MAX_PAGES_PER_HOST"),
    "retry": ("CRAWL_COVERAGE", "CRAWL_ALLOW"),
}
# Scrapy and scrapy-redis read these, and know nothing of ${NAME}.
_EXPANDED = ("DEFAULT_REQUEST_HEADERS", "HTTPAUTH_USER", "HTTPAUTH_PASS", "REDIS_URL", "REDIS_PARAMS")


@dataclass(frozen=True, kw_only=True)
class Plan:
    spider: str
    seeds: list[str]
    settings: dict[str, Any]
    workers: choosing.Workers | None
    """The processes to start, unless the command crawls in its own."""
    to_save: Remembered | None
    """What the folder is to remember once the start is accepted."""
    recalled: str
    """For the start line: what was taken from the folder."""
    warnings: list[str]
    save_warnings: list[str]
    again: list[str]
    """What must be typed besides the folder to go on."""
    code_folders: list[Path]
    """Where the classes that the user has named may be."""


def make_plan(job: Job) -> Plan:
    """Return what to run. Raise :class:`CrawlError` for a job that must not start."""
    file, words = _toml_file(job.sources)
    from_file = tomlfile.read(file) if file else {}
    typed = _structured(job.settings)
    folder, seed_words = _folder(job.verb, words, typed, from_file)
    private_seeds = _private_hosts(seed_words)

    earlier, is_stand_in = Remembered(), False
    if folder and not file and job.verb != "check":
        earlier, is_stand_in = _recall(folder)
    lacking = {name: why for name, why in earlier.left_out.items() if name not in typed}
    given = {name: value for name, value in (_structured(from_file) | typed).items() if value != ""}
    kept = {name: value for name, value in earlier.settings.items() if name not in typed}
    mode = str(given.get("CRAWL_MODE", Mode.CONTINUE)).strip().lower() if job.verb in ("crawl", "check") else job.verb
    used = {name: value for name, value in kept.items() if name not in _SET_ASIDE.get(mode, ())}
    settings = used | given | {"CRAWL_DIR": str(folder) if folder else None, "CRAWL_MODE": mode}

    if job.verb == "check":  # it has one process, whatever the file's crawl has
        settings.pop(choosing.SETTING, None)
    if uses_users_redis := choosing.uses_users_redis(settings, lacking):  # which holds the crawl
        settings["CRAWL_BACKEND"] = "redis"
    else:
        _check_folder(job.verb, folder, settings, has_seeds=bool(seed_words))
    workers = choosing.choose(folder, settings)
    settings.pop(choosing.SETTING, None)
    if folder:
        hosts = [host for host in earlier.private_seeds if host not in private_seeds]
        needed = {name: why for name, why in lacking.items() if _is_needed(name, uses_users_redis=uses_users_redis)}
        _refuse_without_secrets(job.verb, folder, needed, hosts)

    to_save, new = earlier if is_stand_in else None, Remembered()
    if job.verb == "crawl":
        read_sites(given.get("CRAWL_SITES"))
        new = remembering.of(given)
        to_save = Remembered(kept | new.settings, lacking | new.left_out, private_seeds)
    names_code = any(name not in remembering.HARMLESS and _has_dotted_path(name, v) for name, v in given.items())
    return Plan(
        spider="check" if job.verb == "check" else "web",
        seeds=seed_words,
        settings=_expanded(settings),
        workers=workers,
        to_save=to_save,
        recalled=_recalled(used, is_stand_in=is_stand_in),
        warnings=[*_misspelt(typed), *_doing_without(job, lacking)],
        save_warnings=list(_not_remembered(replace(new, private_seeds=private_seeds))) if job.verb == "crawl" else [],
        again=_again(job, file, seed_words if private_seeds else [], is_saved=job.verb == "crawl", new=new),
        code_folders=[Path.cwd(), *([file.absolute().parent] if file else [])] if names_code else [],
    )


def _toml_file(sources: list[str]) -> tuple[Path | None, list[str]]:
    """Return the TOML file among a job's sources, and the other ones."""
    files = [source for source in sources if tomlfile.is_named(source) and not Path(source).is_dir()]
    if len(files) > 1:
        raise CrawlError("Give one TOML file. It can list any number of sites.")
    return Path(files[0]).expanduser() if files else None, [source for source in sources if source not in files]


def _structured(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings with the JSON of ``-s`` parsed, in those whose parts may be secret."""
    found = dict(settings)
    for name in ("CRAWL_SITES", "DEFAULT_REQUEST_HEADERS", "REDIS_PARAMS"):
        if isinstance(found.get(name), str):
            with suppress(ValueError, RecursionError):  # the setting's reader says what is wrong
                found[name] = json.loads(found[name])
    if isinstance(sites := found.get("CRAWL_SITES"), dict):
        found["CRAWL_SITES"] = [sites] if sites else ""
    return found


def _folder(
    verb: str, words: list[str], typed: Mapping[str, Any], from_file: Mapping[str, Any]
) -> tuple[Path | None, list[str]]:
    """Return the crawl's folder, if one is named, and the words that are seeds."""
    if named := _named_folder(typed):
        return named, [word for word in words if word != str(named)]
    for word in words:
        if _holds_crawl(word):
            return Path(word).expanduser(), [other for other in words if other != word]
    if verb in (Mode.REFRESH, Mode.RETRY) and words and "://" not in words[0]:
        return Path(words[0]).expanduser(), words[1:]
    # A check cannot share the folder of the file's crawl.
    return None if verb == "check" else _named_folder(from_file), words


def _named_folder(settings: Mapping[str, Any]) -> Path | None:
    name = settings.get("CRAWL_DIR") or settings.get("JOBDIR")
    return Path(str(name)).expanduser() if name else None


def _holds_crawl(word: str) -> bool:
    try:
        return bool(word) and "://" not in word and folders.holds_crawl(Path(word).expanduser())
    except (OSError, RuntimeError, ValueError):  # too long for a name, or the home of nobody
        return False


def _private_hosts(words: list[str]) -> list[str]:
    """Return the hosts whose seeds have a password."""
    if not words:
        return []
    if len(words) > 1 and (file := next((path for path in map(as_path, words) if path), None)):
        raise CrawlError(f"{file} is not a URL. Give either URLs, or one file of them.")
    try:
        if file := as_path(words[0]):
            is_pipe = file.exists() and not file.is_file() and not file.is_dir()  # which only the spider may read
            if is_pipe or (file.is_file() and b"@" not in TextFile(file, partial=True).utf8):
                return []
        found = seeds.read(words if len(words) > 1 else words[0])
        return sorted({urls.hostname(urls.address(s)) for s in found if isinstance(s, str) and urls.credentials(s)})
    except ValueError as error:
        raise CrawlError(str(error)) from None


def _recall(folder: Path) -> tuple[Remembered, bool]:
    """Return what a folder remembers, and whether its last run's settings stand in for that."""
    if found := remembering.load(folder):
        return found, False
    with crawl_folder.explained(folder):
        first = folder / f"{crawl_folder.WORKER}1" if private_redis.exists(folder) else folder
        if crawl_folder.check(first) and (found := remembering.of_last_run(first)):
            return found, True
    return Remembered(), False


def _is_needed(name: str, *, uses_users_redis: bool) -> bool:
    """Return whether a run must not start without a setting that its crawl had."""
    return name in secrets.FINDERS and (uses_users_redis or not name.startswith("REDIS_"))


def _check_folder(verb: str, folder: Path | None, settings: Mapping[str, Any], *, has_seeds: bool) -> None:
    """Raise unless there is a crawl to go on with, or one may begin."""
    if folder and _holds_crawl(str(folder)):
        return
    if settings["CRAWL_MODE"] in (Mode.REFRESH, Mode.RETRY):
        if folder:
            folders.find([folder])  # for its message
        raise CrawlError(f"Name the folder of a crawl, as in: {hints.CONSOLE} {settings['CRAWL_MODE']} mine")
    if not has_seeds and not settings.get("CRAWL_SITES"):
        raise CrawlError(
            f"Nothing to {verb}. Give URLs, a file of them, a TOML file with a [[site]], or a crawl's folder, "
            f"as in: {hints.CONSOLE} {verb} https://example.org/"
        )


def _refuse_without_secrets(verb: str, folder: Path, lacking: Mapping[str, str], hosts: list[str]) -> None:
    """Raise rather than crawl logged out, which would store a login page in place of each page."""
    start = f"{hints.CONSOLE} {verb} {shlex.quote(str(folder))}"
    if lacking:
        name, why = next(iter(lacking.items()))
        for_good = "" if verb == "crawl" else f" Only `{hints.CONSOLE} crawl` saves it, with secrets as ${{NAME}}."
        raise CrawlError(
            one_line(
                f"The crawl in {folder} needs {name}, which cannot be taken from the folder ({why}). Give it again, "
                f"with `{start} FILE.toml` or `{start} -s {name}=...`. An empty value does without it.{for_good}"
            )
        )
    if hosts:
        raise CrawlError(
            one_line(
                f"The crawl in {folder} needs the password in its seed for {' and '.join(hosts)}, which was not "
                f"remembered. Give the seed again, as in: {start} https://USER:PASSWORD@{hosts[0]}/"
            )
        )


def _has_dotted_path(name: str, value: Any) -> bool:
    return name not in secrets.FINDERS and not remembering.is_for_one_command(name) and "." in str(value)


def _expanded(settings: Mapping[str, Any]) -> dict[str, Any]:
    def expand(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: expand(name, item) for key, item in value.items()}
        return environment.expand(value, name) if isinstance(value, str) else value

    return {name: expand(name, value) if name in _EXPANDED else value for name, value in settings.items()}


def _recalled(used: Mapping[str, Any], *, is_stand_in: bool) -> str:
    text = remembering.described(used)
    if is_stand_in:
        advice = "Give again any other setting that it had."
        taken = f"Taken from its last run: {text}. " if text else ""
        return f"The folder remembers no settings, as `{hints.CONSOLE} crawl` did not make it. {taken}{advice}"
    return f"Remembered: {text}." if text else ""


def _misspelt(typed: Mapping[str, Any]) -> Iterator[str]:
    for name in typed:
        if not name.upper().startswith("CRAWL_") and (meant := names.meant(name)):  # the crawl warns of ours
            yield f"{name} is not a known setting. Did you mean {meant}?"


def _doing_without(job: Job, lacking: Mapping[str, str]) -> Iterator[str]:
    for name, why in lacking.items():
        if name != "FEEDS" or not {"-o", "-O"} & set(job.options):
            yield one_line(
                f"This run is without {name}, which the crawl had and the folder did not remember ({why}). "
                f"To use it, give the TOML file or -s {name}=..."
            )


def _not_remembered(new: Remembered) -> Iterator[str]:
    for name, why in new.left_out.items():
        advice = "Later runs are without it, unless it is given again."
        if name in secrets.FINDERS:
            advice = "Later runs need it again. A secret that is written as ${NAME} is read from the environment."
        yield one_line(f"The folder does not remember {name}: {why}. {advice}")
    if new.private_seeds:
        hosts = " and ".join(new.private_seeds)
        yield f"The folder does not remember the password in the seed for {hosts}. Later runs need that seed again."


def _again(job: Job, file: Path | None, private: list[str], *, is_saved: bool, new: Remembered) -> list[str]:
    """Return the words of a job that the folder will not remember, with "..." in place of each secret."""
    needs_file = file is not None and (not is_saved or bool(new.left_out))
    words = [*([str(file)] if needs_file else []), *map(mask_argument, private)]
    for name, value in job.settings.items():
        is_remembered = is_saved and not needs_file and (name in new.settings or value == "")
        if is_remembered or name == "CRAWL_DIR":
            continue
        words += ["-s", _shown(name, value)]
    return words + ["-o" if word == "-O" else mask_argument(word) for word in job.options]


def _shown(name: str, value: Any) -> str:
    """Return a setting as the argument of ``-s``. One that a folder could hold, such as ``${NAME}``, is shown whole."""
    if value != "" and _may_be_secret(name, _structured({name: value})[name]):
        return f"{name}=..."
    word = f"{name}={value if isinstance(value, str) else json.dumps(value)}"
    return word if name in secrets.FINDERS else mask_argument(word)


def _may_be_secret(name: str, value: Any) -> bool:
    if remembering.is_for_one_command(name):
        return False
    return name == "CRAWL_SITES" or remembering.objection(name, value) not in (None, remembering.NAMES_CODE)
