import numpy as np
import pytest
import torch
from benchmark.benchmark_support import FunctionTokenizer
from support import read_sample_chains

from aminoaseed.benchmark.candidates import BenchmarkCandidate


class RecordingTokenizer(FunctionTokenizer):
    def __init__(self):
        super().__init__("recording", np.eye(7), lambda chain: np.arange(len(chain)) % 7)
        self.batch_sizes = []

    def encode_batch(self, chains):
        self.batch_sizes.append(len(chains))
        return super().encode_batch(chains)


@pytest.mark.parametrize(("device", "batch_sizes"), [("cpu", [1, 1, 1]), ("cuda", [3])])
def test_only_a_corrupt_cache_entry_is_encoded_again(tmp_path, device, batch_sizes):
    chains = read_sample_chains()[-3:]

    def record_batch_sizes():
        tokenizer = RecordingTokenizer()
        features = BenchmarkCandidate("a", tokenizer, tmp_path, torch.device(device)).compute_features(chains)
        for chain, (positions, tokens) in zip(chains, features, strict=True):
            np.testing.assert_array_equal(positions, np.arange(len(chain)))
            np.testing.assert_array_equal(tokens, positions % 7)
        return tokenizer.batch_sizes

    assert record_batch_sizes() == batch_sizes
    assert record_batch_sizes() == []
    next(tmp_path.rglob("*.npz")).write_bytes(b"truncated")
    assert record_batch_sizes() == batch_sizes[:1]
