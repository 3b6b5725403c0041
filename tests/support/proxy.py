"""A proxy on loopback that stands before Prometheus, and misbehaves when a test says so."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

import httpx2


class Request(NamedTuple):
    number: int  # From 0.
    path: str
    headers: dict
    form: dict


class Answer(NamedTuple):
    status: int  # 0: close the connection without a word.
    body: str = ""
    headers: tuple = ()


class Proxy(NamedTuple):
    url: str
    requests: list


@contextlib.contextmanager
def proxy(answer=lambda request: None, upstream=None):
    """What `answer` has no Answer for goes to the URL `upstream`."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            request = Request(len(requests), self.path, dict(self.headers), form)
            requests.append(request)
            if not (reply := answer(request)):
                real = http.post(f"{upstream}/api/v1/query", data=form)
                reply = Answer(real.status_code, real.text)
            if reply.status:
                with contextlib.suppress(ConnectionError):  # The client may have given up.
                    self.send(reply)

        def send(self, reply):
            body = reply.body.encode()
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(body)} | dict(reply.headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with httpx2.Client() as http, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield Proxy(f"http://127.0.0.1:{server.server_port}", requests)
        finally:
            server.shutdown()
