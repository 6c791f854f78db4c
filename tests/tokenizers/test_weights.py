"""Download exports with the real Hugging Face client from a server on the loopback interface."""

import hashlib
import json
import socket
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import huggingface_hub
import pytest
from support import list_sample_files
from tokenizer_support import TINY_EXPORT, load_cached_tokenizer

from aminoaseed import InputError, load_tokenizer
from aminoaseed.tokenizers.export import export_tokenizer
from aminoaseed.tokenizers.registry import resolve_recorded_source

COMMIT = "a" * 40


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requested_paths.append(path)
        files = self.server.files
        status, headers = 200, {"X-Repo-Commit": COMMIT}
        if "/lab/tokenizer/" not in f"{path}/":
            status, content, headers = 404, b"{}", {"X-Error-Code": "RepoNotFound"}
        elif "/resolve/" in path:
            content = files[path.split("/", 5)[5]]
            headers["ETag"] = hashlib.sha1(content).hexdigest()
        elif "/tree/" in path:
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
            ]
            content = json.dumps(entries).encode()
        else:
            siblings = [{"rfilename": name} for name in files]
            content = json.dumps({"id": "lab/tokenizer", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def restrict_connections(monkeypatch, allowed_address):
    """Fail the test before it resolves any other host and port than `allowed_address`."""
    resolve_address = socket.getaddrinfo

    def resolve_allowed_address(host, port, *arguments, **options):
        assert (host, port) == allowed_address
        return resolve_address(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_allowed_address)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    export_tokenizer(TINY_EXPORT, tmp_path / "repository")
    paths = [path for path in (tmp_path / "repository").rglob("*") if path.is_file()]
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.files = {str(path.relative_to(tmp_path / "repository")): path.read_bytes() for path in paths}
        server.files["modeling.py"] = b"raise SystemExit"
        server.requested_paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        download = partial(
            huggingface_hub.snapshot_download, endpoint=endpoint, cache_dir=tmp_path / "hub", token=False
        )
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        restrict_connections(monkeypatch, server.server_address)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 10)
        yield server
        server.shutdown()


@pytest.mark.parametrize("source", ["hf://lab/tokenizer", "hf://lab/tokenizer@v1"])
def test_hub_repository_loads_like_its_export(hub, source):
    info = load_tokenizer(source).info
    assert (info.id, info.name) == (load_cached_tokenizer(TINY_EXPORT).info.id, source)
    assert not any(path.endswith(".py") for path in hub.requested_paths)


def test_recorded_repository_is_read_from_the_cache_only(hub, command, tmp_path):
    with pytest.raises(InputError, match="pass --tokenizer"):
        resolve_recorded_source("hf://lab/tokenizer", tmp_path / "tokens.jsonl")
    assert hub.requested_paths == []
    assert (
        command("encode", list_sample_files()[0], "--tokenizer", "hf://lab/tokenizer", "-o", tmp_path / "t.jsonl")[0]
        == 0
    )
    hub.requested_paths.clear()
    assert command("decode", tmp_path / "t.jsonl", "-o", tmp_path / "decoded")[0] == 0
    assert hub.requested_paths == []


def test_missing_and_foreign_repositories_are_rejected(hub):
    with pytest.raises(InputError, match="hf://lab/absent: the download failed"):
        load_tokenizer("hf://lab/absent")
    hub.files = {"tokenizer.json": b"{}"}
    with pytest.raises(InputError, match="holds no tokenizer"):
        load_tokenizer("hf://lab/tokenizer")
