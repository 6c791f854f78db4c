import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from support import get_proteinmpnn_weights_path, read_sample_chains, write_lines

from aminoaseed import load_tokenizer
from aminoaseed.data.chain_lists import read_chain_list
from aminoaseed.data.download import transfer
from aminoaseed.data.download.api import download_data
from aminoaseed.data.tasks.structtokenbench import find_release_root

RELEASE_ID = "1wJ4dSNdMyuF0985ET4UuwViHgV-clF4K"
RELEASE_MEMBER = "struct_token_bench_release_data_download/data/utility/cameo/processed_structured"
PROTEINMPNN_URL = "https://raw.githubusercontent.com/dauparas/ProteinMPNN/main/vanilla_model_weights/v_48_020.pt"
MIF_URL = "https://zenodo.org/record/6573779/files/mif.pt?download=1"
HTML_HEADERS = {"Content-Type": "text/html"}


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_checkpoint(key):
    buffer = io.BytesIO()
    torch.save({key: {"weight": torch.ones(3)}}, buffer)
    return buffer.getvalue()


def add_drive_file(server, file_id, content, **options):
    """Serve a large file as Google Drive does: behind a page that asks for confirmation."""
    action = "https://drive.usercontent.google.com/download"
    form = f'<form id="download-form" action="{action}"><input type="hidden" name="id" value="{file_id}"></form>'
    server.add_response(f"https://drive.google.com/uc?id={file_id}", form.encode(), headers=HTML_HEADERS)
    headers = {"Content-Disposition": 'attachment; filename="file"'}
    server.add_response(f"{action}?id={file_id}", content, headers=headers, **options)


def add_drive_folder(server, folder_id, name, url):
    page = f'<title>folder</title><a href="{url}">{name}</a>'
    server.add_response(f"https://drive.google.com/embeddedfolderview?id={folder_id}", page.encode())


def list_files(directory):
    return sorted(path for path in Path(directory).rglob("*") if path.is_file() and path.name != ".lock")


def test_an_interrupted_release_download_resumes(server, command, monkeypatch):
    monkeypatch.setattr(transfer, "RETRY_COUNT", 0)
    member_content = np.random.default_rng(0).bytes(1_500_000)
    archive = build_zip({RELEASE_MEMBER: member_content, "__MACOSX/._data": b""})
    add_drive_file(server, RELEASE_ID, archive, disconnect_after=1_200_000)
    add_drive_file(server, RELEASE_ID, archive)

    status, output = command("download", "structtokenbench", "-o", "out")
    assert (status, list_files("out")) == (2, [])
    assert "again to resume" in output
    (partial_path,) = list_files("cache")
    partial_size = partial_path.stat().st_size

    assert command("download", "structtokenbench", "-o", "out")[0] == 0
    assert server.requests[-1][1] == f"bytes={partial_size}-"
    assert [path.read_bytes() for path in list_files("out")] == [member_content]
    assert find_release_root(Path("out/structtokenbench")) is not None
    assert list_files("cache") == []
    assert download_data("structtokenbench", "out").existing_paths == [Path("out/structtokenbench")]


@pytest.mark.parametrize("content", [b"not a zip file", build_zip({"other/file": b""})], ids=["text", "other layout"])
def test_an_invalid_release_leaves_no_file(server, content):
    add_drive_file(server, RELEASE_ID, content)
    assert "returned an invalid file" in download_data("structtokenbench", "out").failures["structtokenbench"]
    assert list_files(".") == []


def test_an_exceeded_drive_quota_is_reported_without_retries(server):
    page = b'<p class="uc-error-subcaption">Too many users have viewed or downloaded this file recently.</p>'
    server.add_response(f"https://drive.google.com/uc?id={RELEASE_ID}", page, headers=HTML_HEADERS)
    assert "Too many users" in download_data("structtokenbench", "out").failures["structtokenbench"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("structtokenbench", "structtokenbench/notes"),
        ("pretraining-list", "pretraining-chains.txt"),
        ("aminoaseed-checkpoint", "aminoaseed.pt"),
    ],
)
def test_a_foreign_file_is_not_replaced(server, command, target, name):
    path = write_lines(Path("out") / name, ["my notes"])
    status, output = command("download", target, "-o", "out")
    assert (status, server.requests, path.read_text()) == (2, [], "my notes\n")
    assert "Cannot overwrite" in output


def test_the_pretraining_list_becomes_a_chain_list(server):
    members = {
        "pretrain_zip/filtered_chain_data_cache-sampled5.json": json.dumps({"9zzz_A": {}}),
        "pretrain_zip/filtered_chain_data_cache-sampled10.json": json.dumps({"2xyz_b": {}, "1abc_A": {}}),
    }
    add_drive_file(server, "1UGPbnxeNwlg1jt514J6Foo07pQJEizHy", build_zip(members))
    (path,) = download_data("pretraining-list", "out").downloaded_paths
    assert list(map(str, read_chain_list(path))) == ["1abc_A", "2xyz_b"]


def test_a_checkpoint_is_found_in_its_drive_folder(server):
    subfolder_id, file_id = "s" * 30, "f" * 30
    subfolder_url = f"https://drive.google.com/drive/folders/{subfolder_id}"
    add_drive_folder(server, "1s6mz6MQ7x1XLjt4veET7QT5fZ43_xO7n", "checkpoint", subfolder_url)
    add_drive_folder(
        server, subfolder_id, "mp_rank_00_model_states.pt", f"https://drive.google.com/file/d/{file_id}/view"
    )
    checkpoint = build_checkpoint("module")
    add_drive_file(server, file_id, checkpoint)
    report = download_data(["aminoaseed-checkpoint", "vanillavq-checkpoint"], "out")
    assert Path("out/aminoaseed.pt").read_bytes() == checkpoint
    assert "status code 404" in report.failures["vanillavq-checkpoint"]


def test_proteinmpnn_loads_by_name_after_its_download(server, command):
    server.add_response(PROTEINMPNN_URL, get_proteinmpnn_weights_path().read_bytes())
    assert command("download", "proteinmpnn")[0] == 0
    (encoding,) = load_tokenizer("proteinmpnn", device="cpu").encode([read_sample_chains()[0][:20]])
    assert encoding.vectors.shape == (20, 128)


def test_weights_with_a_wrong_checksum_are_discarded(server):
    server.add_response(PROTEINMPNN_URL, build_checkpoint("model_state_dict"))
    assert "does not hold the expected weights" in download_data("proteinmpnn").failures["proteinmpnn"]
    assert list_files(".") == []


def test_weights_are_retried_and_copied_to_the_output_directory(server):
    server.add_response(MIF_URL, status=429)
    server.add_response(MIF_URL, build_checkpoint("model_state_dict"))
    assert download_data("mif", "out").failures == {}
    assert list_files(".") == [Path("cache/weights/mif.pt"), Path("out/mif.pt")]
