import gzip

import pytest
from biotite.structure import alphabet, filter_amino_acids
from biotite.structure.io import pdb
from support import REFERENCE_DIRECTORY, list_sample_files, needs_reference, read_sample_chains

from aminoaseed import load_tokenizer, read_chains
from aminoaseed.tokenizers.diagnostics import depends_on_sequence, find_invariance_violations


@needs_reference
def test_3di_uses_the_real_cb():
    path = REFERENCE_DIRECTORY / "awkward/1o1z.pdb"
    atoms = pdb.PDBFile.read(path).get_structure(model=1)
    (chain,) = read_chains(path)
    with_real_cb, with_virtual_cb = load_tokenizer("3di").encode([chain, chain.replace(cb=None)])
    assert with_real_cb.tokens.tolist() == alphabet.to_3di(atoms[filter_amino_acids(atoms)])[0][0].code.tolist()
    assert with_real_cb.tokens.tolist() != with_virtual_cb.tokens.tolist()


def test_3di_has_foldseeks_letters():
    assert load_tokenizer("3di").info.letters == "ACDEFGHIKLMNPQRSTVWY"


def test_protein_blocks_match_biotite():
    with gzip.open(list_sample_files()[0], "rt") as file:
        atoms = pdb.PDBFile.read(file).get_structure(model=1)
    (encoding,) = load_tokenizer("protein-blocks").encode(read_sample_chains()[:1])
    expected = alphabet.to_protein_blocks(atoms[filter_amino_acids(atoms)])[0][0]
    assert "".join(encoding.letters[token] for token in encoding.tokens) == str(expected)


@pytest.mark.parametrize("name", ["3di", "protein-blocks", "amino-acid", "position", "constant"])
def test_alphabet_is_invariant_and_encodes_any_length(name):
    tokenizer = load_tokenizer(name)
    peptides = [read_sample_chains()[0][:length] for length in range(1, 7)]
    for length, encoding in enumerate(tokenizer.encode(peptides), 1):
        assert encoding.vectors.shape == (length, tokenizer.codebook.shape[1])
    assert find_invariance_violations(tokenizer, read_sample_chains()[:2]) == []
    assert depends_on_sequence(tokenizer, read_sample_chains()[:1]) == (name == "amino-acid")
