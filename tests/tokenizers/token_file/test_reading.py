import numpy as np
import pytest

from aminoaseed import Encoding, InputError, read_token_file, write_token_file


@pytest.mark.parametrize(
    "content",
    [
        b"1 2 3\n\n4 5\n",
        b"1.000000000000000000e+00 2.0 3\n4, 5",
        b"\xef\xbb\xbf1,2,3\r\n4,5,\r\n,,\r\n",
        b'# sampled\n"1";"2";"3"\r4\t5',
        b'[1, 2, 3]\n{"tokens": [4, 5], "notes": "ignored"}',
        "1\t2\t3\r\n4\t5\r\n".encode("utf-16"),
    ],
)
def test_bare_ids_are_read_in_common_layouts(tmp_path, content):
    (tmp_path / "ids").write_bytes(content)
    assert [encoding.tokens.tolist() for encoding in read_token_file(tmp_path / "ids")] == [[1, 2, 3], [4, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tokens": [1], "format_version": 99}', "upgrade"),
        ('{"tokens": [1, 2], "sequence": "A"}', "row 1: sequence has 1 entries"),
        ('{"name": "x"}', "no `tokens`"),
        ('{"geometry": [1], "geometry_codebook": "!"}', "geometry_codebook: it is corrupt"),
        ('1 2\n{"tokens": [1', "line 2"),
        ("1 2.5", "line 1"),
        ("1\n2\n3", "each line has a single id"),
        (",0,1\n0,17,4", "empty cell"),
        ('4,"1,200"', "'1,200' is not an integer"),
        ("4;1 200", "'1 200' is not an integer"),
        ("4 1.000", "'1.000' is not an integer"),
        ("#REF!,2\n3,4", "'#REF!' is not an integer"),
        ("1_0 2", "line 1"),
        (">x tokenizer=3di\nDVV", "FASTA"),
        ("PAR1 and no more", "corrupt"),
        ("", "no tokens"),
    ],
)
def test_invalid_files_are_rejected(tmp_path, text, message):
    (tmp_path / "tokens").write_text(text)
    with pytest.raises(InputError, match=message):
        read_token_file(tmp_path / "tokens")


def test_flipped_bit_never_changes_tokens(tmp_path):
    path, random = tmp_path / "tokens.parquet", np.random.default_rng(0)
    tokens = random.integers(4096, size=3000)
    write_token_file(path, [Encoding(tokens=tokens)])
    content = path.read_bytes()
    error_count = 0
    for offset in random.integers(4, len(content) // 2, size=30):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 4]) + content[offset + 1 :])
        try:
            assert read_token_file(path)[0].tokens.tolist() == tokens.tolist()
        except InputError:
            error_count += 1
    assert error_count > 20
