import gzip
import json
import threading
from functools import cache
from pathlib import Path

import pytest
from support import read_sample_chains, write_lines

from aminoaseed import read_chains
from aminoaseed.data.download import api, structures
from aminoaseed.data.download.api import download_data
from aminoaseed.structures.io.writing import format_mmcif

API_URL = "https://alphafold.ebi.ac.uk/api/prediction"


@cache
def get_mmcif():
    return format_mmcif(read_sample_chains()[0]).encode()


def get_entry_url(entry_id):
    return f"https://files.rcsb.org/download/{entry_id}.cif.gz"


def add_entry(server, entry_id, **options):
    server.add_response(get_entry_url(entry_id), gzip.compress(get_mmcif()), **options)


def add_predictions(server, accession, model_ids):
    predictions = []
    for model_id in model_ids:
        url = f"https://alphafold.ebi.ac.uk/files/{model_id}-model_v6.cif"
        predictions.append({"modelEntityId": model_id, "cifUrl": url})
        server.add_response(url, get_mmcif() + f"# {model_id}\n".encode())
    server.add_response(f"{API_URL}/{accession}", json.dumps(predictions).encode())


def list_output():
    return sorted(path.name for path in Path("out").glob("*"))


def test_entries_are_downloaded_once_and_are_readable(server, command):
    for entry_id in ("1abc", "pdb_10002xyz"):
        add_entry(server, entry_id)
    targets = ["1ABC", "1abc_B,pdb_00001abc", "PDB_10002XYZ"]
    assert command("download", *targets, "-o", "out")[0] == 0
    assert list_output() == ["1abc.cif.gz", "pdb_10002xyz.cif.gz"]
    assert read_chains("out/1abc.cif.gz")[0].sequence == read_sample_chains()[0].sequence
    status, output = command("download", *targets, "-o", "out")
    assert (status, len(server.requests)) == (0, 2)
    assert "Already present: 2" in output


def test_a_list_continues_after_failures(server, command):
    add_entry(server, "1abc")
    add_entry(server, "2xyz")
    write_lines(Path("chains.csv"), ["structure,split", "a/1abc_A.pdb,train", "2xyzA01,train", "9zzz,test", "x,test"])
    status, output = command("download", "chains.csv", "-o", "out")
    assert (status, list_output()) == (1, ["1abc.cif.gz", "2xyz.cif.gz"])
    assert "RCSB has no entry 9zzz" in output
    assert "x: this row of chains.csv is not a PDB id" in output
    assert server.count_requests(get_entry_url("9zzz")) == 1


def test_a_shipped_list_is_copied_beside_its_entries(server, monkeypatch):
    shipped_list = write_lines(Path("tiny-chains.csv"), ["structure,split", "1abc_A,train"])
    monkeypatch.setattr(api, "get_shipped_lists", lambda: {"tiny-chains": shipped_list})
    add_entry(server, "1abc")
    assert download_data("tiny-chains", "out").failures == {}
    assert list_output() == ["1abc.cif.gz", "tiny-chains.csv"]


def test_every_row_of_the_list_of_compact_is_an_id():
    plan = api._plan_downloads(["compact-chains"])
    assert plan.invalid_rows == {}
    assert "117e.cif.gz" in plan.structures


@pytest.mark.parametrize(
    ("target", "query", "model_id"),
    [
        ("p12345", "P12345", "AF-P12345-F1"),
        ("AF-P12345-F1-model_v4", "P12345", "AF-P12345-F1"),
        ("P12345-2", "P12345-2", "AF-P12345-2-F1"),
        ("A0A009DXE7", "A0A009DXE7", "AF-A0A009DXE7-F1"),
        ("AF-0000000000000007", "AF-0000000000000007", "AF-0000000000000007"),
    ],
)
def test_the_requested_isoform_is_downloaded(server, target, query, model_id):
    add_predictions(server, query, ["AF-P12345-3-F1", model_id])
    (path,) = download_data([target], "out").downloaded_paths
    assert path == Path(f"out/{model_id}.cif")
    assert path.read_text().endswith(f"# {model_id}\n")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"{}", 404, "has no model for P12345"),
        (b"{}", 200, "has no model AF-P12345-F1"),
        (b'[{"entryId": "AF-P12345-2-F1", "cifUrl": ""}]', 200, "it has AF-P12345-2-F1"),
        (b'{"error": "invalid"}', 400, "HTTP 400"),
        (b'{"error": "invalid"}', 200, "not a list of predictions"),
        (b"<html>Maintenance</html>", 200, "no valid response"),
    ],
)
def test_alphafold_errors_are_named(server, command, body, status, message):
    server.add_response(f"{API_URL}/P12345", body, status=status)
    exit_status, output = command("download", "P12345", "-o", "out")
    assert (exit_status, list_output()) == (2, [])
    assert message in output


def test_transient_errors_are_retried_after_the_requested_delay(server, monkeypatch):
    delays = []
    monkeypatch.setattr("tenacity.sleep_using_event", lambda event: delays.append)
    server.add_response(get_entry_url("1abc"), status=429, headers={"Retry-After": "7"})
    server.add_response(get_entry_url("1abc"), status=503)
    server.add_response(get_entry_url("1abc"), b"<html>Sign in</html>")
    add_entry(server, "1abc", disconnect_after=100)
    add_entry(server, "1abc")
    assert download_data("1abc", "out").failures == {}
    assert (len(server.requests), delays[0]) == (5, 7)
    assert gzip.decompress(Path("out/1abc.cif.gz").read_bytes()) == get_mmcif()


def test_a_long_requested_delay_is_reported_instead_of_awaited(server):
    server.add_response(get_entry_url("1abc"), status=429, headers={"Retry-After": "3600"})
    assert "asked to wait 3600 s" in download_data("1abc", "out").failures["1abc"]
    assert len(server.requests) == 1


def test_a_stalled_request_times_out_and_is_retried(server, monkeypatch):
    monkeypatch.setattr(structures, "PDB_ENTRY_TIMEOUT_SECONDS", 0.5)
    release = threading.Event()
    add_entry(server, "1abc", wait_for=release)
    add_entry(server, "1abc")
    report = download_data("1abc", "out")
    release.set()
    assert report.downloaded_paths == [Path("out/1abc.cif.gz")]


def test_an_outage_stops_the_download_early(server, command):
    entry_ids = [f"1{index:03}" for index in range(100)]
    for entry_id in entry_ids:
        server.add_response(get_entry_url(entry_id), status=503)
    status, output = command("download", *entry_ids, "-o", "out")
    assert (status, list_output()) == (2, [])
    assert "8 downloads in a row failed" in output
    assert server.count_requests(get_entry_url(entry_ids[-1])) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["1abc", "structokenbench", "-o", "out"], "Did you mean structtokenbench?"),
        (["1abc.txt", "-o", "out"], "is not a PDB id"),
        (["notes.txt", "-o", "out"], "no row is a PDB id"),
        (["1abc"], "pass -o DIRECTORY"),
    ],
)
def test_invalid_arguments_send_no_request(server, command, arguments, message):
    write_lines(Path("notes.txt"), ["unrelated text"])
    status, output = command("download", *arguments)
    assert (status, server.requests) == (2, [])
    assert message in output
