"""How the server sees a crawl end."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.support import page


def test_idle_connections_are_closed_without_a_reset(crawl, tmp_path):
    errors, ended = [], threading.Event()

    class Handler(SimpleHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, request, address):
            errors.append(address)

        def shutdown_request(self, request):
            super().shutdown_request(request)
            ended.set()

    (tmp_path / "index.html").write_text(page())
    with Server(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run = crawl(f"http://127.0.0.1:{server.server_port}/", ROBOTSTXT_OBEY=False)
        assert ended.wait(30)
        server.shutdown()
    assert (len(run.items), errors) == (1, [])
