"""A stand-in on loopback for every service. No request of these tests leaves this machine."""

import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from requests.adapters import HTTPAdapter

from aminoaseed.data.download import transfer


@dataclass
class Response:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    disconnect_after: int | None = None
    wait_for: threading.Event | None = None


class StandInHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = f"https:/{self.path}"
        self.server.requests.append((url, self.headers.get("Range")))
        responses = self.server.responses.get(url, [Response(b"404 Not Found", 404)])
        response = responses.pop(0) if len(responses) > 1 else responses[0]
        if response.wait_for:
            response.wait_for.wait()
        body, status, headers = response.body, response.status, dict(response.headers)
        if status == 200 and "Range" in self.headers:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            body, status = body[start:], 206
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: response.disconnect_after])

    def log_message(self, *arguments):
        pass


class StandInServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), StandInHandler)
        self.responses = {}
        self.requests = []

    def add_response(self, url, body=b"", **options):
        """Queue a response for `url`. The last one in the queue repeats."""
        self.responses.setdefault(url, []).append(Response(body, **options))

    def count_requests(self, url):
        return sum(requested_url == url for requested_url, _ in self.requests)


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Route all requests to the stand-in, below the client libraries, so that they build the real URLs."""
    stand_in = StandInServer()
    send = HTTPAdapter.send

    def send_to_stand_in(adapter, request, **options):
        local_request = request.copy()
        local_request.url = f"http://127.0.0.1:{stand_in.server_port}/{request.url.partition('://')[2]}"
        response = send(adapter, local_request, **options | {"proxies": {}})
        response.url = request.url
        return response

    monkeypatch.setattr(HTTPAdapter, "send", send_to_stand_in)
    monkeypatch.setattr(transfer, "FIRST_RETRY_DELAY_SECONDS", 0)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    previous_threads = set(threading.enumerate())
    threading.Thread(target=stand_in.serve_forever, args=(0.01,), daemon=True).start()
    yield stand_in
    stand_in.shutdown()
    stand_in.server_close()
    # A request that is still in flight must finish before the routing is removed.
    while new_threads := set(threading.enumerate()) - previous_threads:
        for thread in new_threads:
            thread.join(timeout=10)
            assert not thread.is_alive(), thread.name
