from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from biotite.sequence.io.fasta import FastaFile
from support import read_sample_chains
from tokenizer_support import load_cached_tokenizer

from aminoaseed import Encoding, InputError, read_token_file, write_token_file
from aminoaseed.tokenizers.token_file import parquet


@pytest.fixture(scope="module")
def encodings():
    chains = [read_sample_chains()[0][np.r_[:30, 40:70]], read_sample_chains()[1][:1], read_sample_chains()[-1]]
    return load_cached_tokenizer("compact", levels=2).encode(chains)


@pytest.mark.parametrize("name", ["tokens.parquet", "tokens.jsonl", "TOKENS.PARQUET"])
def test_round_trip_keeps_every_field(tmp_path, encodings, name, monkeypatch):
    monkeypatch.setattr(parquet, "_ROW_GROUP_VALUE_COUNT", 100)
    encodings = [
        replace(encodings[0], plddt=np.arange(60.0), low_confidence=np.arange(60) < 7, model=3),
        *encodings[1:],
    ]
    write_token_file(str(tmp_path / name), iter(encodings), vectors=True)
    for actual, expected in zip(read_token_file(str(tmp_path / name)), encodings, strict=True):
        for field in fields(Encoding):
            if field.name != "jumps":
                np.testing.assert_array_equal(getattr(actual, field.name), getattr(expected, field.name), field.name)
        assert actual.jumps.tolist() == expected.jumps.tolist()


@pytest.mark.parametrize("name", ["tokens.parquet", "tokens.jsonl"])
@pytest.mark.parametrize("values", [{"tokens": [3, 4]}, {"vectors": [[0.5], [2]]}, {"geometry": [0, 9]}])
def test_bare_values_round_trip(tmp_path, name, values):
    write_token_file(tmp_path / name, [Encoding(**values)])
    (encoding,) = read_token_file(tmp_path / name, vectors=False)
    assert {field: getattr(encoding, field).tolist() for field in values} == values


def test_geometry_codebook_is_stored_once_and_survives_filters(tmp_path, encodings):
    write_token_file(tmp_path / "all.parquet", encodings * 30)
    table = pq.read_table(tmp_path / "all.parquet")
    assert table["geometry_codebook"].nbytes < 0.03 * table.nbytes
    pq.write_table(table.slice(2, 1), tmp_path / "arrow.parquet")
    frame = pd.read_parquet(tmp_path / "all.parquet")
    frame[frame.name == encodings[2].name].to_parquet(tmp_path / "pandas.parquet")
    for name in ("arrow.parquet", "pandas.parquet"):
        actual = read_token_file(tmp_path / name)[0].geometry_codebook
        np.testing.assert_array_equal(actual, encodings[0].geometry_codebook)


def test_each_tokenizer_keeps_its_own_codebook(tmp_path, encodings):
    other = replace(encodings[1], tokenizer_id="other", geometry_codebook=-encodings[1].geometry_codebook)
    mixed = [encodings[0], other, encodings[2], other]
    write_token_file(tmp_path / "tokens.jsonl", mixed)
    for actual, expected in zip(read_token_file(tmp_path / "tokens.jsonl"), mixed, strict=True):
        np.testing.assert_array_equal(actual.geometry_codebook, expected.geometry_codebook)


def test_fasta_has_unique_identifiers(tmp_path):
    chain = read_sample_chains()[0][:9].replace(name="my protein", chain_id="B")
    encodings = load_cached_tokenizer("amino-acid").encode([chain, chain, chain.replace(model=2)])
    for _ in range(2):
        write_token_file(tmp_path / "tokens.fasta", encodings)
    records = {header.split()[0]: letters for header, letters in FastaFile.read(tmp_path / "tokens.fasta").items()}
    assert records == dict.fromkeys(["my_protein_B", "my_protein_B#2", "my_protein_B_model2"], chain.sequence)


@pytest.mark.parametrize(
    ("name", "new_encodings", "message"),
    [
        ("tokens.parquet", [], "no encodings"),
        ("tokens.jsonl", [Encoding(tokens=[1]), Encoding(name="x")], "x_A has no tokens"),
        ("tokens.parquet", [Encoding(tokens=[1]), Encoding(tokens=[[1, 2]])], "values of tokens"),
        ("tokens.parquet", [Encoding(tokens=[2**40])], "values of tokens"),
        ("tokens.fasta", [Encoding(tokens=[1])], "no letters"),
    ],
)
def test_invalid_encodings_leave_the_previous_file(tmp_path, name, new_encodings, message):
    write_token_file(tmp_path / name, [Encoding(tokens=[1], letters="AB")])
    previous_content = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match=message):
        write_token_file(tmp_path / name, new_encodings)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [previous_content]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sequences.fasta", b">sp|P1\nMKV\n"),
        ("labels.jsonl", b'{"tokens": [1]}\n'),
        ("x.parquet", None),
        ("y.parquet", b"\xff"),
    ],
)
def test_foreign_file_is_not_replaced(tmp_path, name, content):
    content = content or pd.DataFrame({"tokens": [[1]]}).to_parquet()
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="Cannot overwrite"):
        write_token_file(tmp_path / name, [Encoding(tokens=[1], letters="AB")])
    assert (tmp_path / name).read_bytes() == content
