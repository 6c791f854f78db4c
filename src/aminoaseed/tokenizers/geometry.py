"""The geometry codec as a tokenizer. A trained tokenizer uses it for its `geometry` stream."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.models.codec import beam_search, geometry_codec
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import Tokenizer, TokenizerInfo
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.validation import check_tokenizer_id
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import hash_json

_NO_JUMPS = np.empty((0, geometry_codec.JUMP_COLUMNS), np.int64)


class GeometryTokenizer(Tokenizer):
    """Encode a backbone with the geometry codec. Its ids are both `geometry` and `tokens`.

    Args:
        codebook: `[codebook_size, 6]` relative transforms from one residue's frame to the next.
        name: The argument of `load_tokenizer` that opens it.
        label: A short name for tables.
    """

    def __init__(self, codebook: NDArray[np.float16], name: str, label: str) -> None:
        self._geometry_codebook = codebook
        self.codebooks = codebook.astype(np.float32)[None]
        self.info = TokenizerInfo(
            name=name,
            label=label,
            id=hash_json(codebook.tolist()),
            codebook_size=len(codebook),
            decodes=True,
            is_codec=True,
        )

    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        streams = self.encode_streams(chains)
        return [
            self.create_encoding(chain, stream["geometry"], **stream)
            for chain, stream in zip(chains, streams, strict=True)
        ]

    def decode_batch(self, encodings: list[Encoding]) -> list[NDArray[np.float32]]:
        return [self.decode_stream(encoding, self.info) for encoding in encodings]

    def encode_streams(self, chains: Sequence[Chain]) -> list[dict[str, Any]]:
        """Return the fields of `Encoding` that hold the geometry stream, for each of `chains`."""
        frames = _compute_code_frames(self._geometry_codebook.tobytes())
        results = beam_search.encode_backbones([chain.coords for chain in chains], frames)
        return [
            {
                "geometry": geometry.codes,
                "jumps": geometry.jumps,
                "geometry_rmsd": round(rmsd, 3),
                "geometry_codebook": self._geometry_codebook,
            }
            for geometry, rmsd in results
        ]

    def decode_stream(self, encoding: Encoding, expected_info: TokenizerInfo) -> NDArray[np.float32]:
        """Decode the `geometry` of `encoding`, or else its `tokens`, to `[L, 4, 3]` coordinates.

        An encoding that carries its codebook is decoded with it. Any other must come from the tokenizer with
        `expected_info`.
        """
        codebook = encoding.geometry_codebook
        if encoding.geometry is None or codebook is None:
            check_tokenizer_id(encoding, expected_info)
            codebook = self._geometry_codebook
        with wrap_errors(encoding.label):
            frames = _compute_code_frames(codebook.astype(np.float16).tobytes())
            return geometry_codec.decode_backbone(_get_geometry(encoding), frames)

    def create_bare_encoding(self, chain: Chain, values: NDArray[Any]) -> Encoding:
        (stream,) = self.encode_streams([chain])
        return Encoding(geometry=values, jumps=stream["jumps"])

    def compute_bits_per_residue(self, encoding: Encoding) -> float:
        """Return the bits for each residue in `geometry` and `jumps` of `encoding` together."""
        return _get_geometry(encoding).count_bits(len(self._geometry_codebook)) / len(encoding)

    def describe_accuracy(self) -> str:
        return (
            "The geometry codec decoded them; a token file gives each chain's error as geometry_rmsd. "
            "Ids without `jumps` are decoded as one chain without breaks."
        )


def _get_geometry(encoding: Encoding) -> geometry_codec.Geometry:
    codes = encoding.tokens if encoding.geometry is None else encoding.geometry
    if codes is None:
        raise InputError("it has no `geometry`")
    jumps = encoding.jumps if encoding.jumps is not None and encoding.jumps.size else _NO_JUMPS
    return geometry_codec.Geometry(codes, jumps)


@lru_cache(maxsize=4)
def _compute_code_frames(codebook_bytes: bytes) -> NDArray[np.float64]:
    return geometry_codec.convert_vectors_to_frames(np.frombuffer(codebook_bytes, np.float16).reshape(-1, 6))
