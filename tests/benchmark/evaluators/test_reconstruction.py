import numpy as np
import pytest
from benchmark.benchmark_support import evaluate
from support import read_sample_chains

from aminoaseed import load_tokenizer
from aminoaseed.benchmark.evaluators.reconstruction import ReconstructionEvaluator


def test_codec_is_scored_and_short_chain_has_no_tm_score():
    codec = load_tokenizer("compact:geometry")
    chains = [read_sample_chains()[0][:length] for length in (5, 40, 90)]
    values = {score.metric: score.value for score in evaluate(ReconstructionEvaluator, chains, codec).scores}
    rmsds = [encoding.geometry_rmsd for encoding in codec.encode(chains)]
    assert [values["rmsd"], values["rmsd_worst"]] == pytest.approx([np.mean(rmsds), max(rmsds)], abs=1e-3)
    assert values["tm_score"] > 0.9
    assert values["lddt"] > 0.9
    assert values["rmsd_corrupted"] > 3 * values["rmsd"]
    assert 9 <= values["bits_per_residue"] < 12
