"""Write the sequence-only vectors of CHEAP. Run it where github.com/amyxlu/cheap-proteins is installed.

python scripts/adapters/encode_cheap.py chains.jsonl -o cheap.jsonl
"""

import sys

import numpy as np
import torch
from adapter import ChainRecord, create_parser, write_tokens
from cheap.pretrained import CHEAP_shorten_1_dim_64, get_pipeline


def main() -> int:
    """Encode the chains on the command line and return the exit status."""
    parser = create_parser(__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    pipeline = get_pipeline(CHEAP_shorten_1_dim_64(return_pipeline=False), device=arguments.device)

    def encode_chain(chain: ChainRecord) -> np.ndarray:
        with torch.no_grad():
            vectors, _ = pipeline([chain["sequence"]])
        return np.asarray(vectors[0].float().cpu())

    return write_tokens(arguments, "CHEAP_shorten_1_dim_64", encode_chain)


if __name__ == "__main__":
    sys.exit(main())
