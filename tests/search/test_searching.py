import json
import shutil

import numpy as np
import pytest
from support import apply_random_transform, list_sample_files, read_sample_chains

from aminoaseed import Chain, InputError, write_chains
from aminoaseed.search import indexing
from aminoaseed.search.indexing import build_index
from aminoaseed.search.searching import search_structures

pytestmark = pytest.mark.slow
FAMILIES = {chain.name: path.parent.name for chain, path in zip(read_sample_chains(), list_sample_files(), strict=True)}


def get_chain(family, index=0):
    return [chain for chain in read_sample_chains() if FAMILIES[chain.name] == family][index]


def search(queries, target, **options):
    return list(search_structures(queries, target, **{"threads": 1, "device": "cpu"} | options))


def summarize(hits):
    return [(hit.query, hit.target, hit.evalue, hit.cigar) for hit in hits]


def fuse_chains(*chains):
    """Return one chain whose domains are `chains`, each in contact with the previous one."""
    coords = [chains[0].coords]
    for chain in chains[1:]:
        contact = coords[-1][coords[-1][:, 1, 0].argmax(), 1] + [5, 0, 0]
        coords.append(chain.coords - chain.coords[chain.coords[:, 1, 0].argmin(), 1] + contact)
    return Chain("".join(chain.sequence for chain in chains), np.concatenate(coords), name="fusion", chain_id="")


@pytest.mark.parametrize("family", sorted(set(FAMILIES.values())))
def test_structure_alone_finds_exactly_the_family(example_index, family):
    chain = get_chain(family)
    query = apply_random_transform(chain, seed=0).replace(sequence="X" * len(chain))
    hits = search(query, example_index, evalue=1e-3)
    assert {hit.target for hit in hits} == {name for name in FAMILIES if FAMILIES[name] == family}
    assert (hits[0].target, hits[0].cigar) == (chain.name, f"{len(chain)}M")
    assert [hit.evalue for hit in hits] == sorted(hit.evalue for hit in hits)


def test_multi_domain_query_finds_each_domain(example_index):
    domains = [get_chain(family) for family in ("protease", "cytochrome", "dehydrogenase")]
    hits = {hit.target: hit for hit in search(fuse_chains(*domains), example_index, evalue=1e-3)}
    assert hits.keys() == FAMILIES.keys()
    start = 0
    for domain in domains:
        assert (hits[domain.name].qstart, hits[domain.name].qend) == pytest.approx((start, start + len(domain)), abs=5)
        start += len(domain)


def test_prefilter_ranks_a_domain_inside_a_long_chain_first(monkeypatch):
    monkeypatch.setattr("aminoaseed.search.engine._MIN_CANDIDATE_COUNT", 1)
    unrelated = [get_chain(family, index) for family in ("protease", "dehydrogenase") for index in range(3)]
    domain = get_chain("cytochrome")
    targets = [*unrelated, fuse_chains(*unrelated[:2], domain, *unrelated[3:5])]
    (hit,) = search(domain, targets, max_seqs=1)
    assert hit.target == "fusion"
    assert hit.evalue < 1e-6
    assert hit.tstart == pytest.approx(len(unrelated[0]) + len(unrelated[1]), abs=5)


def test_thresholds_select_hits(example_index):
    query = get_chain("protease")[:120]
    hits = search(query, example_index, evalue=np.inf, exhaustive=True, max_seqs=1)
    assert len(hits) == len(FAMILIES)
    assert summarize(search(query, example_index, max_seqs=1)) == summarize(hits[:1])
    assert summarize(search(query, example_index, evalue=hits[2].evalue)) == summarize(hits[:3])
    assert search(query, example_index, evalue=1e-3, coverage=0.8) == []
    assert search(query, example_index, evalue=1e-3, coverage=0.8, coverage_mode=1) == []
    assert search(query, example_index, evalue=1e-3, coverage=0.8, coverage_mode=2)[0].target == query.name


def test_interrupted_index_resumes_and_gives_the_same_hits(example_index, tmp_path, monkeypatch):
    write_segment = indexing.write_segment

    def interrupt_third_segment(directory, segment_index, *arguments):
        if segment_index == 2:
            raise KeyboardInterrupt
        return write_segment(directory, segment_index, *arguments)

    monkeypatch.setattr(indexing, "SEGMENT_RESIDUE_COUNT", 900)
    monkeypatch.setattr(indexing, "_RESIDUES_PER_THREAD", 500)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(indexing, "write_segment", interrupt_third_segment)
        build_index(list_sample_files(), tmp_path, threads=1, device="cpu")
    monkeypatch.setattr("aminoaseed.search.engine._MIN_CANDIDATE_COUNT", 1)
    query = get_chain("dehydrogenase")
    with pytest.raises(InputError, match="incomplete; repeat"):
        search(query, tmp_path)

    summary = build_index(list_sample_files(), tmp_path, threads=2, device="cpu")
    assert 0 < summary.existing_count == len(FAMILIES) - summary.added_count
    assert summary.manifest.byte_count <= 10 * summary.manifest.residue_count
    actual = search(query, tmp_path, max_seqs=7, threads=3, max_memory_mb=0)
    assert summarize(actual) == summarize(search(query, example_index, max_seqs=7))


def test_different_chains_never_share_a_name(tmp_path):
    fragments = [chain[:30] for chain in read_sample_chains()[:5]]
    write_chains(fragments[:1], tmp_path / "in" / "a" / "model.pdb")
    write_chains(fragments[1:2], tmp_path / "in" / "b" / "model.pdb")
    write_chains(
        [fragments[2].replace(chain_id="H"), fragments[3].replace(chain_id="L")], tmp_path / "in" / "my fab.pdb"
    )
    write_chains(fragments[4:], tmp_path / "later" / "my_fab_H.pdb")
    for name in ("in", "later"):
        build_index(tmp_path / name, tmp_path / "index", threads=1, device="cpu")
    hits = search(fragments[0], tmp_path / "index", evalue=np.inf)
    assert {hit.target for hit in hits} == {"a/model", "b/model", "my_fab_H", "my_fab_L", "my_fab_H~2"}


def flip_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def change_manifest(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("file_name", "corrupt", "message"),
    [
        ("000000.segment", flip_byte, "index is corrupt"),
        ("000000.segment", lambda path: path.write_bytes(path.read_bytes()[:-9]), "index is corrupt"),
        ("000000.segment", lambda path: path.unlink(), "index is corrupt"),
        ("index.json", lambda path: path.write_text("{"), "index.json: the file is corrupt"),
        ("index.json", lambda path: change_manifest(path, codebook_size=5), "index is corrupt"),
        ("index.json", lambda path: change_manifest(path, format_version=2), "upgrade aminoaseed"),
        ("index.json", lambda path: change_manifest(path, tokenizer_id="other"), "Tokenizer mismatch"),
    ],
)
def test_unusable_index_is_rejected(example_index, tmp_path, file_name, corrupt, message):
    directory = shutil.copytree(example_index, tmp_path / "index")
    corrupt(directory / file_name)
    query = get_chain("cytochrome")[:20]
    with pytest.raises(InputError, match=message):
        search(query, directory)
    with pytest.raises(InputError, match=message):
        build_index(query, directory, device="cpu")


def test_chain_above_the_length_limit_is_skipped_and_recorded(example_index, monkeypatch):
    monkeypatch.setattr("aminoaseed.search.inputs.MAX_CHAIN_LENGTH", 150)
    results = search_structures([get_chain("protease"), get_chain("cytochrome")], example_index, device="cpu")
    assert {hit.query for hit in results} == {get_chain("cytochrome").label}
    (reason,) = results.failed_files.values()
    assert "limit of search is 150" in reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evalue": float("nan")}, "E-value"),
        ({"coverage": 80}, "fraction from 0 to 1"),
        ({"max_seqs": 0}, "max_seqs"),
        ({"threads": 0}, "threads"),
        ({"tokenizer": "compact"}, "not a search tokenizer"),
        ({"tokenizer": "3di"}, "not a search tokenizer"),
    ],
)
def test_invalid_option_is_rejected(example_index, options, message):
    with pytest.raises(InputError, match=message):
        search(get_chain("cytochrome"), example_index, **options)
