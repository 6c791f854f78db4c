"""Write the tokens of ProTokens. Run it in the TensorFlow environment of the ProToken release.

python scripts/adapters/encode_protokens.py chains.jsonl --release ProToken/ -o protokens.jsonl
"""

import functools
import importlib
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from adapter import ChainRecord, UnsupportedChainError, create_parser, write_tokens

MODEL_LENGTHS = (512, 1024, 2048)
"""The release has one model for each padded length."""


def format_backbone_pdb(chain: ChainRecord) -> str:
    """Format `chain` as polyglycine, which is all that the encoder reads. Gaps in the numbering are kept."""
    # The release's parser takes no insertion codes, so residue numbers must increase strictly.
    increments = np.diff(chain["residue_numbers"], prepend=chain["residue_numbers"][0] - 1).clip(min=1)
    coords = np.array(chain["coords"])
    coords -= coords[:, 1].mean(0).round()
    lines: list[str] = []
    for residue_number, atoms in zip(increments.cumsum(), coords):  # noqa: B905
        if residue_number > 9999:
            raise UnsupportedChainError("its residue numbers span more than 9999")
        for name, (x, y, z) in zip(("N", "CA", "C", "O"), atoms):  # noqa: B905
            if np.isfinite(x):
                identity = f"ATOM  {len(lines) + 1:5d}  {name:<3} GLY A{residue_number:4d}"
                lines.append(f"{identity}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00           {name[0]}")
    return "\n".join([*lines, "END", ""])


def main() -> int:
    """Encode the chains on the command line and return the exit status."""
    parser = create_parser(__doc__)
    parser.add_argument(
        "--release", type=Path, required=True, help="the trusted directory with data_process/, models/ and the codebook"
    )
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.release))
    preprocess = importlib.import_module("data_process.preprocess")
    load_model = functools.cache(preprocess.init_protoken_model)

    def encode_chain(chain: ChainRecord) -> np.ndarray:
        residue_count = len(chain["sequence"])
        if residue_count > MODEL_LENGTHS[-1]:
            raise UnsupportedChainError(f"it has {residue_count} residues; the limit is {MODEL_LENGTHS[-1]}")
        with TemporaryDirectory() as directory:
            Path(directory, "chain.pdb").write_text(format_backbone_pdb(chain))
            inputs, features, _ = preprocess.protoken_encoder_preprocess(directory, task_mode="single")
        model_length = min(length for length in MODEL_LENGTHS if length >= residue_count)
        output = load_model(model_length, str(arguments.release)).encoder(*inputs)
        return np.asarray(output["protoken_index"])[np.asarray(features["seq_mask"], dtype=bool)]

    # The codebook is a pickle, from the same directory as the code that this script imports.
    codebook = np.load(arguments.release / "ProToken_Code_Book.pkl", allow_pickle=True)
    return write_tokens(arguments, "ProTokens", encode_chain, np.asarray(codebook))


if __name__ == "__main__":
    sys.exit(main())
