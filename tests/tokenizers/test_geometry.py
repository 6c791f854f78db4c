from dataclasses import replace

import numpy as np
import pytest
from support import needs_reference, read_sample_chains
from tokenizer_support import compute_rmsd_in_place, compute_rmsd_with_biotite, load_cached_tokenizer

from aminoaseed import Encoding, InputError, read_chains


@pytest.fixture
def compact():
    return load_cached_tokenizer("compact")


@pytest.fixture
def broken_chain():
    return read_sample_chains()[0][np.r_[:30, 40:70]]


def test_decoding_needs_only_geometry_and_jumps(compact, broken_chain):
    (encoding,) = compact.encode([broken_chain])
    bare_encoding = Encoding(geometry=encoding.geometry.tolist(), jumps=encoding.jumps.tolist())
    (decoded,) = compact.decode([bare_encoding])
    assert compute_rmsd_with_biotite(broken_chain, decoded) == pytest.approx(encoding.geometry_rmsd, abs=0.002)
    assert compute_rmsd_with_biotite(broken_chain, decoded, atom_count=4) < 0.45
    assert compute_rmsd_in_place(compact.decode([encoding])[0], broken_chain) < 1.15 * encoding.geometry_rmsd


def test_codec_counts_and_decodes_its_jumps(compact, broken_chain):
    codec = compact.codec
    (encoding,) = codec.encode([broken_chain])
    bare_encoding = codec.create_bare_encoding(broken_chain, encoding.tokens)
    assert bare_encoding.sequence is bare_encoding.anchors is None
    assert compute_rmsd_with_biotite(broken_chain, codec.decode([bare_encoding])[0]) < 0.3
    assert 9.5 < codec.compute_bits_per_residue(encoding) < 10.5


def test_invalid_geometry_is_rejected(compact, broken_chain):
    (encoding,) = compact.encode([broken_chain])
    with pytest.raises(InputError, match="cannot decode `tokens`"):
        compact.decode([Encoding(tokens=encoding.tokens)])
    with pytest.raises(InputError, match="ids run from 0 to 511"):
        compact.decode([Encoding(geometry=[0, 512])])
    with pytest.raises(InputError, match="Tokenizer mismatch"):
        compact.decode([replace(encoding, geometry_codebook=None, tokenizer_id="other")])


@needs_reference
@pytest.mark.slow
def test_casp14_round_trip(compact, real_data):
    chains = [read_chains(path)[0] for path in sorted((real_data / "suite/sets/casp14").iterdir())]
    encodings = compact.codec.encode(chains)
    errors = list(map(compute_rmsd_in_place, compact.codec.decode(encodings), chains, strict=True))
    assert np.mean(errors) < 0.25 and max(errors) < 0.5
    assert np.mean([compact.codec.compute_bits_per_residue(encoding) for encoding in encodings]) < 9.5
