"""Records which remembered settings this user has given, among those that send the user's secrets.

A folder may come from a stranger, whose ``settings.json`` could send any environment variable to any site. So the
record is kept outside the folder. It holds only digests, of each setting with the place of its folder.

Each digest is the name of an empty file, so there is no format to misread: one made in another way is not found. But
users would have to give their settings again, so later releases must keep finding these.
"""

import json
import logging
import os
from hashlib import sha256
from pathlib import Path
from typing import Any

from crawlproject.cli import secrets
from crawlproject.options import environment

logger = logging.getLogger(__name__)


def record(folder: Path, name: str, value: Any) -> None:
    """Note that the user has given a setting for a folder."""
    if not _secrets_sent(name, value):
        return
    try:
        file = _file(folder, name, value)
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.touch()
    except (OSError, RuntimeError) as error:  # the latter for a user without a home
        logger.warning("Later runs need %s again, since it cannot be recorded as yours: %s", name, error)


def objection(folder: Path, name: str, value: Any) -> str | None:
    """Return why a setting in a folder must not be used, or ``None`` if it may."""
    if not (sent := _secrets_sent(name, value)):
        return None
    try:
        if _file(folder, name, value).exists():
            return None
    except (OSError, RuntimeError):
        pass
    return (
        f"it would send {' and '.join(sent)}, and was given by another user, or before the folder was moved or copied"
    )


def _secrets_sent(name: str, value: Any) -> list[str]:
    if name not in secrets.FINDERS:  # no other is expanded
        return []
    sent = [f"the environment variable {variable}" for variable in sorted(set(environment.names_in(json.dumps(value))))]
    if name == "CRAWL_SITES":
        sent += [f"the cookies in {site['cookies']}" for site in value or () if site.get("cookies")]
    return sent


def _file(folder: Path, name: str, value: Any) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
    digest = sha256(json.dumps([str(folder.resolve()), name, value], sort_keys=True).encode()).hexdigest()
    return home / "scrapy-crawl-strategies" / "approved" / digest
