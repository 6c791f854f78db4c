"""The graph encoder of MIF (Yang et al., 2023)."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.geometry import Vectors, normalize_vectors
from aminoaseed.structures.neighbors import find_nearest_residues
from aminoaseed.tokenizers.baselines.message_passing import (
    EdgeStates,
    MessagePassingBaseline,
    NeighborIndices,
    NodeStates,
    compute_rosetta_cb,
)

_NEIGHBOR_COUNT = 30
_LETTERS = "ACDEFGHIKLMNPQRSTVWYBZXJOU*-#@"
_MASK_LETTER = "#"
_USES_NEXT_RESIDUE = (False, True, False, True, False)
"""For each node angle, whether it is measured to the next residue or to the previous one."""


class MifTokenizer(MessagePassingBaseline):
    """Return 256 values for each residue. The sequence is masked, except under the paper's protocol."""

    activation = staticmethod(F.relu)
    norm_epsilon = 1e-6

    def compute_node_states(self, chain: Chain) -> NodeStates:
        coords = torch.tensor(chain.coords, device=self.device)
        cb = compute_rosetta_cb(coords)
        atoms = torch.stack([coords[:, 0], coords[:, 1], cb], dim=1)
        nearest = find_nearest_residues(cb.cpu().numpy(), _NEIGHBOR_COUNT + 1)[:, 1:]
        padded_neighbors = torch.from_numpy(nearest).to(self.device)
        # MIF pads the neighbors of a short chain with residue 0 and a zero edge, and includes them in its sums.
        neighbors = padded_neighbors.clamp(min=0)
        edges = self._embed_edges(atoms, neighbors) * (padded_neighbors >= 0)[..., None]
        nodes = self._embed_nodes(atoms, chain.sequence if self.uses_paper_protocol else _MASK_LETTER * len(chain))
        for prefix in self.list_layer_prefixes("decoder_layers"):
            nodes = self.update_nodes(prefix, ("norm.0", "norm.1"), nodes, edges, neighbors)
        return nodes

    def _embed_edges(self, atoms: Float[Tensor, "residues 3 3"], neighbors: NeighborIndices) -> EdgeStates:
        center_atoms = atoms[:, None].expand(-1, _NEIGHBOR_COUNT, -1, -1)
        neighbor_atoms = atoms[neighbors]
        distances = (center_atoms[..., 2, :] - neighbor_atoms[..., 2, :]).norm(dim=2, keepdim=True)
        angles = _compute_orientations(center_atoms, neighbor_atoms)
        return self.apply_linear("W_e", torch.cat([distances, angles.sin(), angles.cos()], dim=2))

    def _embed_nodes(self, atoms: Float[Tensor, "residues 3 3"], sequence: str) -> NodeStates:
        consecutive_angles = _compute_orientations(atoms[:-1], atoms[1:])
        angles_to_next = F.pad(consecutive_angles, (0, 0, 0, 1))
        angles_to_previous = F.pad(consecutive_angles, (0, 0, 1, 0))
        angles = torch.where(torch.tensor(_USES_NEXT_RESIDUE, device=self.device), angles_to_next, angles_to_previous)
        embeddings = self.get_tensor("W_s.weight")[[_LETTERS.index(letter) for letter in sequence]]
        return self.apply_linear("W_v", torch.cat([angles.sin(), angles.cos(), embeddings], dim=1))


def _compute_orientations(
    first: Float[Tensor, "*pairs 3 3"], second: Float[Tensor, "*pairs 3 3"]
) -> Float[Tensor, "*pairs 5"]:
    """Return trRosetta's omega, both thetas and both phis from N, CA and CB of the `first` and `second` residues."""
    first_n, first_ca, first_cb = first.unbind(-2)
    second_n, second_ca, second_cb = second.unbind(-2)
    angles = [
        _compute_dihedral(first_ca, first_cb, second_cb, second_ca),
        _compute_dihedral(first_n, first_ca, first_cb, second_cb),
        _compute_dihedral(second_n, second_ca, second_cb, first_cb),
        _compute_angle(first_ca, first_cb, second_cb),
        _compute_angle(second_ca, second_cb, first_cb),
    ]
    return torch.stack(angles, dim=-1)


def _compute_dihedral(a: Vectors, b: Vectors, c: Vectors, d: Vectors) -> Tensor:
    first_normal = torch.linalg.cross(b - a, c - b)
    second_normal = torch.linalg.cross(c - b, d - c)
    sine = (torch.linalg.cross(first_normal, second_normal) * normalize_vectors(c - b)).sum(-1)
    cosine = (first_normal * second_normal).sum(-1)
    return torch.atan2(sine, cosine)


def _compute_angle(a: Vectors, b: Vectors, c: Vectors) -> Tensor:
    sine = torch.linalg.cross(a - b, c - b).norm(dim=-1)
    cosine = ((a - b) * (c - b)).sum(-1)
    return torch.atan2(sine, cosine)
