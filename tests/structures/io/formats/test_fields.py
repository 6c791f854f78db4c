import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aminoaseed.structures.io.formats.fields import parse_numbers, parse_optional_float


def convert_to_fields(texts, width):
    return np.frombuffer("".join(text.ljust(width) for text in texts).encode(), dtype=np.uint8).reshape(-1, width)


def test_decimals_equal_float_bit_for_bit():
    random = np.random.default_rng(0)
    values, precisions = random.normal(scale=200, size=3000), random.integers(0, 5, size=3000)
    texts = [
        f"{value:.{precision}f}".rjust(random.integers(10)) for value, precision in zip(values, precisions, strict=True)
    ]
    texts += ["-0.000", "99999999", ".5", "5."]
    for width in (8, 12):
        fitting = [text for text in texts if len(text) <= width]
        assert (
            parse_numbers(convert_to_fields(fitting, width))[0].tobytes()
            == np.array(list(map(float, fitting))).tobytes()
        )


@given(st.lists(st.text("0129.-+e *", max_size=6), min_size=1, max_size=30))
def test_validity_agrees_with_float(texts):
    values, is_valid = parse_numbers(convert_to_fields(texts, 6))
    actual = [value if valid else None for value, valid in zip(values.tolist(), is_valid, strict=True)]
    assert actual == list(map(parse_optional_float, texts))
