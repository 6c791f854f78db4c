from pathlib import Path

import numpy as np
import pytest
from support import read_sample_chains
from tokenizer_support import load_cached_tokenizer, write_json_lines

from aminoaseed import InputError, load_tokenizer, write_token_file


@pytest.fixture
def chain():
    return read_sample_chains()[0][:3]


@pytest.fixture
def row(chain):
    return {"name": chain.name, "chain_id": chain.chain_id, "tokens": [0, 1, 1], "codes": 2}


def test_chains_are_found_by_name(tmp_path, chain, row):
    tokenizer = load_tokenizer(write_json_lines(tmp_path / "tokens", [row | {"name": chain.name.upper()}]))
    present, absent = tokenizer.encode([chain, chain.replace(name="absent")])
    assert (present.tokens.tolist(), len(absent)) == ([0, 1, 1], 0)


def test_rows_of_one_name_are_distinguished_by_model_and_source(tmp_path, chain, row):
    rows = [row | {"source": "a/x.pdb"}, row | {"source": "b/x.pdb", "tokens": [1, 1, 1]}]
    rows.append(row | {"source": "a/x.pdb", "model": 2, "tokens": [0, 0, 0]})
    tokenizer = load_tokenizer(write_json_lines(tmp_path / "tokens", rows))
    chains = [chain.replace(source_path=Path(row["source"]), model=row.get("model", 1)) for row in rows]
    assert [encoding.tokens.tolist() for encoding in tokenizer.encode(chains)] == [row["tokens"] for row in rows]
    with pytest.raises(InputError, match="2 different rows"):
        tokenizer.encode([chain])


def test_several_levels_use_the_codebooks_beside_the_file(tmp_path, chain):
    original = load_cached_tokenizer("compact", levels=4, geometry=False)
    (expected,) = original.encode([chain])
    write_token_file(tmp_path / "tokens.parquet", [expected], vectors=True)
    with pytest.warns(UserWarning, match=r"tokens\.codebook\.npy"):
        tokenizer = load_tokenizer(tmp_path / "tokens.parquet")
    assert (tokenizer.info.levels, tokenizer.info.model_id, tokenizer.codebooks) == (4, original.info.id, None)
    np.save(tmp_path / "tokens.codebook.npy", original.codebooks)
    (actual,) = load_tokenizer(tmp_path / "tokens.parquet").encode([chain])
    np.testing.assert_array_equal(actual.tokens, expected.tokens)
    np.testing.assert_allclose(actual.vectors, expected.vectors, atol=1e-6)


@pytest.mark.parametrize(
    ("first_columns", "second_columns", "is_same_model"),
    [
        ({}, {}, True),
        ({}, {"codes": 3}, False),
        ({"tokenizer": "a"}, {"tokenizer": "b"}, False),
        ({"tokenizer_id": "a"}, {"tokenizer_id": "b"}, False),
        ({"tokenizer_id": "a", "tokenizer": "x"}, {"tokenizer_id": "a", "tokenizer": "y"}, True),
    ],
)
def test_model_id_identifies_the_model_and_not_the_rows(tmp_path, row, first_columns, second_columns, is_same_model):
    first = load_tokenizer(write_json_lines(tmp_path / "first", [row | first_columns])).info
    second = load_tokenizer(write_json_lines(tmp_path / "second", [row | second_columns | {"name": "other"}])).info
    assert first.id != second.id
    assert (first.model_id == second.model_id) == is_same_model


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"codes": None}], "provide the codebook size"),
        ([{"name": None}], "needs a `name`"),
        ([{"codes": 1}], "ids run from 0 to 0"),
        ([{"tokens": []}], "holds no tokens"),
        ([{"sequence": "WWW"}], "differs from the structure's"),
        ([{"vectors": [[0], [1], [2]]}], "one token has different vectors"),
        ([{}, {"tokens": [[0, 1]] * 3}], "expected levels=1"),
        ([{"tokenizer_id": "a"}, {"tokenizer_id": "b"}], "differ in `tokenizer_id`"),
    ],
)
def test_invalid_rows_are_rejected(tmp_path, chain, row, changes, message):
    path = write_json_lines(tmp_path / "tokens", [row | change for change in changes])
    with pytest.raises(InputError, match=message):
        load_tokenizer(path).encode([chain])
