"""Write the tokens of AIDO.st. Run it where `modelgenerator` (github.com/genbio-ai/ModelGenerator) is installed.

python scripts/adapters/encode_aido.py chains.jsonl -o aido.jsonl
"""

import sys

import numpy as np
import torch
from adapter import ChainRecord, create_parser, write_tokens
from modelgenerator.structure_tokenizer.models import EquiformerEncoderLightning


def main() -> int:
    """Encode the chains on the command line and return the exit status."""
    parser = create_parser(__doc__)
    parser.add_argument("--model", default="genbio-ai/AIDO.StructureEncoder", help="a Hub repository or a directory")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    model = EquiformerEncoderLightning(arguments.model).eval().to(arguments.device)

    def encode_chain(chain: ChainRecord) -> np.ndarray:
        # The encoder reads only N, CA and C.
        coords = torch.tensor([chain["coords"]], device=arguments.device)[:, :, :3]
        residue_numbers = torch.tensor([chain["residue_numbers"]], device=arguments.device)
        mask = torch.ones_like(residue_numbers, dtype=torch.bool)
        with torch.no_grad():
            output = model(atom_positions=coords, attention_mask=mask, residue_index=residue_numbers)
        return np.asarray(output["idx"][0].cpu())

    return write_tokens(arguments, arguments.model, encode_chain, model.encoder.codebook.cpu().numpy())


if __name__ == "__main__":
    sys.exit(main())
