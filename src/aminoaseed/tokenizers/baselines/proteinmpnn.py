"""The encoder of ProteinMPNN (Dauparas et al., 2022), without dropout or noise."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.geometry import compute_carbonyl_oxygens
from aminoaseed.structures.neighbors import find_nearest_residues
from aminoaseed.tokenizers.baselines.message_passing import (
    EdgeStates,
    MessagePassingBaseline,
    NeighborIndices,
    NodeStates,
    compute_rosetta_cb,
)
from aminoaseed.tokenizers.encoding import Encoding

_NEIGHBOR_COUNT = 48
_MAX_OFFSET = 32
_MIN_DISTANCE = 2.0
_MAX_DISTANCE = 22.0
_RADIAL_BASIS_COUNT = 16
_RESIDUE_CHUNK_SIZE = 64
_ATOM_LETTERS = "NACOB"
"""N, CA, C, O and CB."""
_ATOM_PAIRS = "AA NN CC OO BB AN AC AO AB NC NO NB BC BO OC NA CA OA BA CN ON BN CB OB CO".split()  # noqa: SIM905
"""The order of the atom pairs in the published weights."""
_CENTER_ATOM_INDICES = [_ATOM_LETTERS.index(pair[0]) for pair in _ATOM_PAIRS]
_NEIGHBOR_ATOM_INDICES = [_ATOM_LETTERS.index(pair[1]) for pair in _ATOM_PAIRS]


class ProteinMpnnTokenizer(MessagePassingBaseline):
    """Return 128 values for each residue.

    A missing O is rebuilt. The paper's protocol instead skips such residues, and those with an insertion code.
    """

    activation = staticmethod(F.gelu)
    norm_epsilon = 1e-5

    def encode_batch(self, chains: list[Chain]) -> list[Encoding]:
        if self.uses_paper_protocol:
            chains = [_select_paper_residues(chain) for chain in chains]
        return super().encode_batch(chains)

    def compute_node_states(self, chain: Chain) -> NodeStates:
        coords = torch.tensor(chain.coords, device=self.device)
        coords[:, 3] = torch.where(coords[:, 3].isfinite(), coords[:, 3], compute_carbonyl_oxygens(coords[:, :3]))
        atoms = torch.cat([coords, compute_rosetta_cb(coords)[:, None]], dim=1)
        nearest = find_nearest_residues(chain.coords[:, 1], min(_NEIGHBOR_COUNT, len(chain)))
        neighbors = torch.from_numpy(nearest).to(self.device)
        chunks = torch.arange(len(chain), device=self.device).split(_RESIDUE_CHUNK_SIZE)
        edges = torch.cat([self._embed_edges(atoms, indices, neighbors[indices]) for indices in chunks])
        nodes = edges.new_zeros(len(chain), edges.shape[2])
        prefixes = self.list_layer_prefixes("encoder_layers")
        for prefix in prefixes:
            nodes = self.update_nodes(prefix, ("norm1", "norm2"), nodes, edges, neighbors)
            if prefix != prefixes[-1]:
                hidden = self.compute_hidden_messages((f"{prefix}W11", f"{prefix}W12"), nodes, edges, neighbors)
                edges = self.apply_layer_norm(f"{prefix}norm3", edges + self.apply_linear(f"{prefix}W13", hidden))
        return nodes

    def _embed_edges(
        self, atoms: Float[Tensor, "residues 5 3"], center_indices: Tensor, neighbors: NeighborIndices
    ) -> EdgeStates:
        center_atoms = atoms[center_indices][:, None, _CENTER_ATOM_INDICES]
        neighbor_atoms = atoms[:, _NEIGHBOR_ATOM_INDICES][neighbors]
        distances = ((center_atoms - neighbor_atoms).square().sum(3, keepdim=True) + 1e-6).sqrt()
        means = torch.linspace(_MIN_DISTANCE, _MAX_DISTANCE, _RADIAL_BASIS_COUNT, device=self.device)
        inverse_variance = (_RADIAL_BASIS_COUNT / (_MAX_DISTANCE - _MIN_DISTANCE)) ** 2
        exponents = (distances - means).square_().mul_(-inverse_variance)
        # The lower bound avoids denormal numbers, which are slow.
        radial_bases = exponents.clamp_(min=-40).exp_().flatten(2)

        offsets = (center_indices[:, None] - neighbors).clamp(-_MAX_OFFSET, _MAX_OFFSET) + _MAX_OFFSET
        one_hot_offsets = torch.eye(2 * _MAX_OFFSET + 2, device=self.device)
        offset_table = self.apply_linear("features.embeddings.linear", one_hot_offsets)
        features = self.apply_linear("features.edge_embedding", torch.cat([offset_table[offsets], radial_bases], dim=2))
        return self.apply_linear("W_e", self.apply_layer_norm("features.norm_edges", features))


def _select_paper_residues(chain: Chain) -> Chain:
    mask = np.isfinite(chain.coords[:, 3, 0]) & (chain.insertion_codes == "")
    return chain[mask] if mask.any() else chain
