"""A real nginx on loopback, for the validators and conditional answers of a server that we didn't write."""

import socket
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from tests.support.daemon import Daemon

PROBE = "/.harness-probe"

# With no master there is one process to end, and it stays the user who started it, even if that is root.
CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    types {{
        text/html html;
        text/plain txt;
        text/css css;
        text/xml xml;
        application/javascript js;
        image/png png;
    }}
    default_type application/octet-stream;
    log_format rows '$request_method $request_uri $status';
    access_log access.log rows;
    server {{
        listen {host}:{port};
        root "{folder}";
        location = {probe} {{ access_log off; return 204; }}
        {directives}
    }}
}}
"""


class Nginx(Daemon):
    """Serves `folder`. `directives` go into its server block, as in "etag off;"."""

    def __init__(self, program, home, folder, directives=""):
        super().__init__(home)
        self.folder = Path(folder).resolve()
        self._program = program
        config = CONFIG.format(host=self.host, port=self.port, folder=self.folder, probe=PROBE, directives=directives)
        (home / "nginx.conf").write_text(config, "utf-8")

    def url(self, path="/", name=None):
        """The address of a path, under another host name if one is given."""
        return f"http://{name or self.host}:{self.port}{path}"

    @property
    def log(self):
        """The access log, as (method, path with its query, status) rows."""
        # nginx logs after it answers. It has one thread, so the next answer shows that it has done so.
        if self._process.poll() is None:
            with closing(HTTPConnection(self.host, self.port, timeout=30)) as connection:
                connection.request("GET", PROBE)
                connection.getresponse()
        rows = (line.split(" ") for line in (self.home / "access.log").read_text("utf-8").splitlines())
        return [(method, path, int(status)) for method, path, status in rows]

    def command(self):
        return [self._program, "-p", self.home, "-c", "nginx.conf", "-e", "stderr"]

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0
