"""Puts CGI programs behind the tests' Server, so that its record shows what a crawler asked of them."""

import mimetypes
import subprocess
from http.client import parse_headers
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote

from tests.support.server import Reply, Request

_SET_BY_SERVER = ("status", "content-length", "connection", "transfer-encoding")


def run(*command: object, **options) -> bytes:
    """Run a program, and return its output. If it fails, exit with what it said."""
    done = subprocess.run(list(map(str, command)), capture_output=True, **options)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{(done.stdout + done.stderr).decode(errors='replace')[-3000:]}")
    return done.stdout


def decoded_path(request: Request) -> str:
    return unquote(request.path.partition("?")[0]).replace("\0", "")


def cgi_variables(request: Request) -> dict[str, str]:
    """Return a request's variables (RFC 3875, section 4.1), without those that name the script."""
    headers = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in request.headers.items()}
    headers.pop("HTTP_PROXY", None)  # a program would take it for the setting of the same name
    name, _, port = request.host.partition(":")
    return headers | {
        "GATEWAY_INTERFACE": "CGI/1.1",
        "SERVER_PROTOCOL": "HTTP/1.1",
        "SERVER_SOFTWARE": "Apache",
        "SERVER_NAME": name,
        "SERVER_PORT": port,
        "REMOTE_ADDR": "127.0.0.1",
        "REQUEST_METHOD": request.method,
        "REQUEST_URI": request.path,
        "QUERY_STRING": request.path.partition("?")[2],
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(request.body)),
    }


def cgi_reply(output: bytes) -> Reply:
    """Turn a program's output into a reply (RFC 3875, section 6)."""
    if not output:
        return Reply(502)
    stream = BytesIO(output)
    headers = parse_headers(stream)
    status = headers.get("Status", "302" if "Location" in headers else "200")
    kept = [(name, value.encode("latin-1")) for name, value in headers.items() if name.lower() not in _SET_BY_SERVER]
    return Reply(int(status[:3]), kept, stream.read())


def find_file(root: Path, path: str) -> Path | None:
    """Return the file that a path names below *root*, unless it is missing or hidden."""
    file = root / path.lstrip("/")
    try:
        return file if "/." not in f"/{path}" and file.is_file() else None
    except OSError:  # the name is too long
        return None


def file_reply(root: Path, path: str) -> Reply | None:
    if file := find_file(root, path):
        return Reply(200, {"Content-Type": mimetypes.guess_type(file)[0] or "text/plain"}, file.read_bytes())
    return None
