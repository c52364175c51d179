"""Runs PHP scripts, and serves a folder of them through PHP-FPM as Apache would."""

import os
import re
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.sites import gateway
from tests.support.server import Reply, Request

PACKAGES = {
    "php-cli": "/usr/bin/php",
    "php-fpm": "/usr/sbin/php-fpm*",
    "php-xml": "/usr/lib/php/*/xml.so",
}
# An application must not reach beyond this machine.
OPTIONS = [
    "-dallow_url_fopen=0",
    "-dsendmail_path=/bin/true",
    "-ddisplay_errors=0",
    "-ddisable_functions=curl_exec,curl_multi_exec,fsockopen,pfsockopen,stream_socket_client",
]
START_TIMEOUT = 60

# From the FastCGI specification, sections 3.3 and 8.
_HEADER = struct.Struct(">BBHHBx")
_BEGIN_REQUEST, _END_REQUEST, _PARAMS, _STDIN, _STDOUT = 1, 3, 4, 5, 6
_RESPONDER = struct.pack(">H6x", 1)
_MAX_CONTENT = 65535


def run(*arguments: object, **options) -> bytes:
    return gateway.run("php", *OPTIONS, *arguments, **options)


@contextmanager
def serving(root: Path, folder: Path, *options: str, **env: str) -> Iterator[Callable[[Request], Reply | None]]:
    """Give a route for the scripts and files in *root*. PHP keeps its own files in *folder*."""
    address = folder / "php.sock"

    def route(request: Request) -> Reply | None:
        path = gateway.decoded_path(request)
        if found := re.fullmatch(r"(.*?\.php)(/.*)?", path, re.S):
            script, rest = found.groups()
        elif path.endswith("/"):
            script, rest = f"{path}index.php", None
        else:
            return gateway.file_reply(root, path)
        if not (file := gateway.find_file(root, script)):
            return None
        variables = gateway.cgi_variables(request)
        variables.update(SCRIPT_NAME=script, SCRIPT_FILENAME=str(file), DOCUMENT_ROOT=str(root))
        if rest:
            variables["PATH_INFO"] = rest
        return gateway.cgi_reply(_ask(address, variables, request.body))

    with _fpm(folder, address, options, env):
        yield route


@contextmanager
def _fpm(folder: Path, address: Path, options: tuple[str, ...], env: dict[str, str]) -> Iterator[None]:
    log, scratch, configuration = folder / "php.log", folder / "tmp", folder / "fpm.conf"
    scratch.mkdir(exist_ok=True)
    configuration.write_text(
        f"[global]\nerror_log={log}\n[www]\nlisten={address}\npm=static\npm.max_children=3\nclear_env=no\n"
    )
    program = max(Path("/usr/sbin").glob("php-fpm*"))
    command = [program, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", configuration, *OPTIONS, *options]
    command += [f"-dsession.save_path={scratch}", f"-dsys_temp_dir={scratch}", f"-derror_log={log}"]
    with (
        log.open("ab") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | env) as process,
    ):
        try:
            deadline = time.monotonic() + START_TIMEOUT
            while not _is_listening(address):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{program} did not start:\n{log.read_text(errors='replace')[-3000:]}")
                time.sleep(0.05)
            yield
        finally:
            process.terminate()  # unlike a kill, this ends its children too


def _is_listening(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


def _ask(address: Path, variables: dict[str, str], body: bytes) -> bytes:
    """Send one FastCGI request, and return the script's output."""
    pairs = [(name.encode(), value.encode()) for name, value in variables.items()]
    # The top bit says that a length takes four bytes.
    params = b"".join(struct.pack(">II", len(n) | 1 << 31, len(v) | 1 << 31) + n + v for n, v in pairs)
    output = []
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.connect(str(address))
        connection.sendall(_record(_BEGIN_REQUEST, _RESPONDER) + _records(_PARAMS, params) + _records(_STDIN, body))
        while len(header := stream.read(_HEADER.size)) == _HEADER.size:
            _, kind, _, size, padding = _HEADER.unpack(header)
            content = stream.read(size + padding)[:size]
            if kind == _END_REQUEST:
                break
            if kind == _STDOUT:
                output.append(content)
    return b"".join(output)


def _record(kind: int, content: bytes) -> bytes:
    return _HEADER.pack(1, kind, 1, len(content), 0) + content


def _records(kind: int, data: bytes) -> bytes:
    """Split a stream into records. An empty one ends it."""
    chunks = [data[start : start + _MAX_CONTENT] for start in range(0, len(data), _MAX_CONTENT)]
    return b"".join(_record(kind, chunk) for chunk in [*chunks, b""])
