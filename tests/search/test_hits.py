import numpy as np
import pytest
import tmtools
from support import apply_random_transform, read_sample_chains

from aminoaseed import InputError
from aminoaseed.search.hit_table import write_hit_table
from aminoaseed.search.hits import Hit


def build_small_hit(target="t"):
    pairs = np.array([[1, 0], [2, 1], [5, 2], [6, 4]], np.int32)
    ca = read_sample_chains()[0].coords[:, 1]
    return Hit("q", target, 1.5e-7, 88.6, "MACDEFGH", "AWFYG", pairs, ca[:8], ca[:5])


@pytest.fixture(scope="module")
def tm_align_hit():
    """Return TM-align's result for two proteases, and a hit with its alignment."""
    query, target = read_sample_chains()[-1], apply_random_transform(read_sample_chains()[-4][15:], seed=1)
    query_ca, target_ca = query.coords[:, 1], target.coords[:, 1]
    result = tmtools.tm_align(target_ca, query_ca, target.sequence, query.sequence)
    is_residue = np.array([list(result.seqyA), list(result.seqxA)]).T != "-"
    pairs = (is_residue.cumsum(0) - 1)[is_residue.all(1)].astype(np.int32)
    return result, Hit("q", "t", 0, 0, query.sequence, target.sequence, pairs, query_ca, target_ca)


def test_scores_and_transform_match_tm_align(tm_align_hit):
    expected, hit = tm_align_hit
    assert hit.qtmscore == pytest.approx(expected.tm_norm_chain2, abs=2e-3)
    assert hit.ttmscore == pytest.approx(expected.tm_norm_chain1, abs=2e-3)
    assert hit.alntmscore >= hit.ttmscore
    assert hit.rmsd == pytest.approx(expected.rmsd, abs=1e-2)
    np.testing.assert_allclose(hit.target_ca @ hit.u.T + hit.t, hit.target_ca @ expected.u.T + expected.t, atol=0.3)


def test_lddt_counts_distances_to_unaligned_residues(tm_align_hit):
    _, hit = tm_align_hit
    superposed = np.full_like(hit.query_ca, np.nan)
    superposed[hit.pairs[:, 0]] = hit.target_ca[hit.pairs[:, 1]]
    reference, actual = (np.linalg.norm(ca[:, None] - ca, axis=2) for ca in (hit.query_ca, superposed))
    is_scored = (reference > 0) & (reference < 15)
    preserved = np.mean([np.abs(reference - actual) < tolerance for tolerance in (0.5, 1, 2, 4)], 0)
    residue_scores = (preserved * is_scored).sum(1) / is_scored.sum(1)
    assert hit.lddt == pytest.approx(residue_scores[hit.pairs[:, 0]].mean(), abs=1e-4)


def test_table_has_foldseeks_columns(tmp_path):
    path = tmp_path / "hits.tsv"
    assert write_hit_table([build_small_hit()], path) == 1
    assert path.read_text() == "q\tt\t0.429\t7\t1\t2\t2\t7\t1\t5\t1.500E-07\t89\n"
    write_hit_table([build_small_hit("=1+1")], path, "target, qaln,taln,cigar,qcov,tcov,qlen,tlen,u,t")
    *cells, rotation, translation = path.read_text().split()
    assert cells == ["'=1+1", "ACDEF-G", "AW--FYG", "2M2I1M1D1M", "0.750", "1.000", "8", "5"]
    assert (len(rotation.split(",")), len(translation.split(","))) == (9, 3)


@pytest.mark.parametrize("columns", ["query,target,fident", "query,target,evalue"])
def test_table_replaces_its_own_output_and_no_other_file(tmp_path, columns):
    path = tmp_path / "hits.tsv"
    for _ in range(2):
        assert write_hit_table([build_small_hit()], path, columns) == 1
    path.write_text("structure\tlabel\n1abc\tb.1\n")
    with pytest.raises(InputError, match="not a hit table"):
        write_hit_table([build_small_hit()], path, columns)
    assert path.read_text().startswith("structure")


def test_unknown_column_is_named(tmp_path):
    with pytest.raises(InputError, match=r"'tmscore'\. Did you mean .tmscore"):
        write_hit_table([], tmp_path / "hits.tsv", "query,tmscore")
