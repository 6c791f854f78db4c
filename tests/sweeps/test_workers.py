import os
import signal
import threading
import time

import pytest
import torch

from aminoaseed.sweeps.workers import create_worker_environments, run_commands, set_visible_devices


@pytest.mark.parametrize(("worker_count", "expected"), [(None, ["3", "5"]), (1, ["3,5"]), (3, ["3", "5", "3"])])
def test_workers_divide_visible_gpus(worker_count, expected, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    environments = create_worker_environments(worker_count)
    commands = {tmp_path / name: ["printenv", "CUDA_VISIBLE_DEVICES"] for name in "abcd"}
    assert dict(run_commands(commands, environments)) == dict.fromkeys(commands, 0)
    assert [path.read_text().strip() for path in commands][: len(expected)] == expected

    with set_visible_devices(environments[0]):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == expected[0]
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "3,5"


def test_sigterm_terminates_running_commands(tmp_path):
    log_path = tmp_path / "log"

    def signal_after_start():
        while not (log_path.exists() and log_path.read_text()):
            time.sleep(0.02)
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=signal_after_start, daemon=True).start()
    with pytest.raises(SystemExit) as exit_info:
        list(run_commands({log_path: ["/bin/sh", "-c", "echo $$; exec /bin/sleep 60"]}, [{}]))
    assert exit_info.value.code == 128 + signal.SIGTERM
    with pytest.raises(ProcessLookupError):
        os.kill(int(log_path.read_text()), 0)
