"""A reader of the W&B client's offline files, and a substitute for W&B's server on the loopback interface."""

import gzip
import json
import os
import re
import struct
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import yaml
from wandb.proto.wandb_internal_pb2 import Record

from aminoaseed.sweeps.search_space import SearchSpace

_BLOCK_SIZE = 32768
_HEADER_SIZE = 7
_FINAL_FRAGMENT_TYPES = (1, 4)


def read_offline_runs(directory):
    """Return the records of each offline run below `directory`, oldest run first."""
    paths = sorted(directory.rglob("offline-run-*/*.wandb"))
    return [list(_parse_records(path.read_bytes())) for path in paths]


def _parse_records(data):
    """Yield the records of a `.wandb` file, which has LevelDB's log format."""
    offset = _HEADER_SIZE
    payload = b""
    while offset + _HEADER_SIZE <= len(data):
        remaining_in_block = _BLOCK_SIZE - offset % _BLOCK_SIZE
        if remaining_in_block < _HEADER_SIZE:
            offset += remaining_in_block
            continue
        _, length, fragment_type = struct.unpack_from("<IHB", data, offset)
        offset += _HEADER_SIZE
        payload += data[offset : offset + length]
        offset += length
        if fragment_type in _FINAL_FRAGMENT_TYPES:
            yield Record.FromString(payload)
            payload = b""


def select_records(records, record_type):
    """Return the field `record_type` of those of `records` that have it."""
    return [getattr(record, record_type) for record in records if record.HasField(record_type)]


def get_history(records):
    """Return the values of each `log` call, by dotted name."""
    rows = []
    for history in select_records(records, "history"):
        rows.append({".".join(item.nested_key or [item.key]): json.loads(item.value_json) for item in history.item})
    return rows


def get_final_values(records):
    """Return the last logged value of each name."""
    return {name: value for row in get_history(records) for name, value in row.items()}


class FakeWandbService:
    """Answer the GraphQL requests of `wandb sweep`, `wandb agent` and a workspace's `save`.

    `requests` has the variables of the last request of each operation. `extra_trials` run after the sweep's grid.
    """

    def __init__(self):
        self.requests = {}
        self.extra_trials = []
        self._pending_trials = []

    def handle_query(self, query, variables):
        operation = re.search(r"(?:query|mutation) (\w+)", query)[1]
        self.requests[operation] = variables
        if operation == "UpsertSweep":
            parameters = yaml.safe_load(variables["config"])["parameters"]
            self._pending_trials = [*SearchSpace(parameters).enumerate_grid(), *self.extra_trials]
            entity = {"id": "e", "name": variables.get("entityName") or "lab"}
            project = {"id": "p", "name": variables["projectName"], "entity": entity}
            return {"upsertSweep": {"sweep": {"name": "s1", "project": project}, "configValidationWarnings": []}}
        if operation == "SweepWithRuns":
            sweep = {"id": "s1", "name": "s1", "config": self.requests["UpsertSweep"]["config"], "runs": {"edges": []}}
            return {"project": {"sweep": sweep}}
        if operation == "CreateAgent":
            return {"createAgent": {"agent": {"id": "a1"}}}
        if operation == "Heartbeat":
            is_busy = bool(json.loads(variables["runState"]))
            commands = [] if is_busy else [self._pop_command()]
            return {"agentHeartbeat": {"agent": {"id": "a1"}, "commands": json.dumps(commands)}}
        if operation == "UpsertView2":
            return {"upsertView": {"view": {"id": "v1", "name": variables["name"]}, "inserted": True}}
        viewer = {"id": "u", "entity": "lab", "username": "lab", "teams": {"edges": []}, "flags": "{}"}
        return {"viewer": viewer, "serverInfo": {"features": []}}

    def _pop_command(self):
        if not self._pending_trials:
            return {"type": "exit"}
        arguments = {key: {"value": value} for key, value in self._pending_trials.pop(0).items()}
        return {"type": "run", "run_id": f"trial{len(self._pending_trials)}", "program": "", "args": arguments}


@contextmanager
def serve_fake_wandb(home_directory):
    """Yield a `FakeWandbService` for W&B's client, which reaches no other server and writes to `home_directory`."""
    service = FakeWandbService()

    class RequestHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = {}
            if self.path == "/graphql":
                request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
                response = {"data": service.handle_query(request["query"], request.get("variables"))}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        variables = {
            "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "WANDB_API_KEY": "0" * 40,
            "WANDB_ERROR_REPORTING": "false",
            "NO_PROXY": "127.0.0.1",
        }
        variables |= dict.fromkeys(("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"), str(home_directory))
        with patch.dict(os.environ, variables):
            try:
                yield service
            finally:
                sys.modules["wandb"].teardown()
                server.shutdown()
