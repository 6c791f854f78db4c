import errno
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import format_pdb_lines, read_csv, read_sample_chains, run_python, write_lines
from tokenizer_support import TINY_EXPORT, write_peptide_archive

from aminoaseed.corpus import shards
from aminoaseed.utils.files import hash_json

ENCODE = ("encode", "corpus.tar", "--tokenizer", "amino-acid")


@pytest.fixture(autouse=True)
def create_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shards, "SHARD_BYTES", 30_000)
    write_peptide_archive(Path("corpus.tar"), 30)


@pytest.fixture
def expected_rows(command):
    assert command(*ENCODE, "-o", "single.parquet")[0] == 0
    return read_rows("single.parquet")


def read_rows(path):
    return pq.read_table(path).to_pylist()


@pytest.mark.parametrize("world_size", [2, 9])
def test_slurm_ranks_write_every_chain_once(command, monkeypatch, expected_rows, world_size):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", str(world_size))
    for rank in reversed(range(world_size)):
        assert not Path("shards/_SUCCESS").exists()
        monkeypatch.setenv("SLURM_PROCID", str(rank))
        monkeypatch.setenv("SLURM_LOCALID", str(rank))
        assert command(*ENCODE, "-o", "shards")[0] == 0
    assert 2 < len(list(Path("shards").glob("part-*"))) < 9 and Path("shards/_SUCCESS").exists()
    assert read_rows("shards") == expected_rows
    status, output = command(*ENCODE, "-o", "tokens.parquet")
    assert status == 2 and "cannot write one file" in output


def test_job_resumes_after_a_full_disk(command, monkeypatch, expected_rows):
    write_table = pq.ParquetWriter.write_table

    def write_until_full(writer, table):
        if len(list(Path("shards").glob("part-*"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_table(writer, table)

    with monkeypatch.context() as patch:
        patch.setattr(pq.ParquetWriter, "write_table", write_until_full)
        assert command(*ENCODE, "-o", "shards")[0] == 2
    status, output = command("decode", "shards", "-o", "decoded")
    assert status == 2 and "not a finished directory" in output
    status, output = command(*ENCODE, "-o", "shards")
    assert status == 0 and "Resuming: 2 of" in output and "Wrote 30 chains" in output
    assert read_rows("shards") == expected_rows


@pytest.mark.parametrize("corruption", ["deleted", "emptied", "truncated", "without rows"])
def test_rerun_repairs_a_shard_and_removes_partial_files(command, expected_rows, corruption):
    assert command(*ENCODE, "-o", "shards")[0] == 0
    shard_path, partial_path = Path("shards/part-000001.parquet"), Path("shards/.part-000001.parquet.0123abcd.partial")
    partial_path.touch()
    if corruption == "deleted":
        shard_path.unlink()
    elif corruption == "without rows":
        pq.write_table(pq.read_table(shard_path).slice(0, 0), shard_path)
    else:
        shard_path.write_bytes(shard_path.read_bytes()[: 0 if corruption == "emptied" else -20])
    assert command(*ENCODE, "-o", "shards")[0] == 0
    assert read_rows("shards") == expected_rows and not partial_path.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plddt", "-o", "shards"], "columns is"),
        (["--models", "all", "-o", "shards"], "reading is"),
        (["--tokenizer", "constant", "-o", "shards"], "weights is"),
        (["-o", "."], "holds other files"),
    ],
)
def test_directory_of_another_job_is_rejected(command, expected_rows, options, message):
    assert command(*ENCODE, "-o", "shards")[0] == 0
    status, output = command(*ENCODE, *options)
    assert status == 2 and message in output and read_rows("shards") == expected_rows


def test_failures_and_omissions_are_reported_again_on_a_rerun(command):
    write_lines(Path("in/incomplete.pdb"), format_pdb_lines(read_sample_chains()[0][:9])[1:])
    Path("in/empty.pdb").touch()
    for _ in range(2):
        status, output = command("encode", "in", "--tokenizer", "constant", "-o", "shards")
        assert status == 1 and "1 of 2 files failed" in output and "1 residue(s) without N, CA or C" in output
    assert [row["source"] for row in read_csv(Path("shards/_failed.csv"))] == ["in/empty.pdb"]
    assert len(pd.read_parquet("shards")) == 1


def test_version_1_job_resumes_with_its_own_columns(command):
    arguments = ["encode", "corpus.tar", "--tokenizer", "compact", "-o", "shards"]
    assert command(*arguments)[0] == 0
    version_1_directory = TINY_EXPORT.parent / "shards"
    job = json.loads(Path("shards/.progress/job.json").read_text())
    assert job.keys() == json.loads((version_1_directory / ".progress/job.json").read_text()).keys()
    Path("shards/.progress/job.json").write_text(json.dumps(job | {"format_version": 1}))
    del job["format_version"]
    first_statistics = json.loads(next(version_1_directory.glob(".progress/0-*.json")).read_text())
    first_statistics["chains"] = len(read_rows("shards/part-000000.parquet"))
    Path(f"shards/.progress/0-{hash_json(job)}.json").write_text(json.dumps(first_statistics))
    Path("shards/part-000001.parquet").unlink()
    previous_mtime = Path("shards/part-000000.parquet").stat().st_mtime_ns

    status, output = command(*arguments)
    assert status == 0 and "Wrote 30 chains" in output
    assert Path("shards/part-000000.parquet").stat().st_mtime_ns == previous_mtime
    expected_columns = pq.read_schema(version_1_directory / "part-000000.parquet").names
    assert sorted(pq.read_schema("shards/part-000001.parquet").names) == sorted(expected_columns)


@pytest.mark.slow
def test_killed_job_leaves_no_worker_and_torchrun_finishes_it():
    write_peptide_archive(Path("corpus.tar"), 600)
    script = [
        "import sys",
        "if __name__ == '__main__':",
        "    from aminoaseed.commands import main",
        "    from aminoaseed.corpus import shards",
        "    shards.SHARD_BYTES = 200_000",
        "    sys.exit(main())",
    ]
    arguments = [write_lines(Path("small_shards.py"), script), *ENCODE, "--workers", "1", "-o", "shards"]
    with subprocess.Popen([sys.executable, *arguments], start_new_session=True, stdout=subprocess.PIPE) as process:
        while process.poll() is None and len(list(Path().glob("shards/part-*"))) < 8:
            time.sleep(0.002)
        process.kill()
        try:
            # The pipe closes only when the workers have exited too.
            process.communicate(timeout=30)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert not Path("shards/_SUCCESS").exists()
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    resumed = run_python(*launcher, *arguments)
    assert resumed.returncode == 0 and "Resuming" in resumed.stderr, resumed.stderr
    assert [row["name"] for row in read_rows("shards")] == [f"s{index}" for index in range(600)]
