"""A small message-passing encoder over each residue's nearest neighbors."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.acceleration.compilation import compilable
from aminoaseed.models.batch import Batch
from aminoaseed.models.config import EncoderConfig
from aminoaseed.models.features import residue_features
from aminoaseed.models.features.residue_features import ResidueGeometry
from aminoaseed.models.layers.basic import FeedForward, Linear, disable_autocast
from aminoaseed.models.parts import Encoder, Latents
from aminoaseed.utils.config import require_at_least

_TORSION_OFFSETS = (-1, 0, 1)
_MESSAGE_DIVISOR = 8
_ABSENT_SENDER_VALUE = -1e4


@dataclass(frozen=True)
class GraphOptions:
    """Configure `GraphEncoder`.

    Attributes:
        edge_width: The size of an edge's state.
        noise: In training, each chain gets Gaussian coordinate noise with a standard deviation of up to this many Å.
        sees_chain: Whether the input includes the features that depend on the whole chain.
    """

    edge_width: int = 64
    noise: float = 0.15
    sees_chain: bool = True

    def __post_init__(self) -> None:
        require_at_least(1, self, "model.encoder.options", "edge_width")
        require_at_least(0, self, "model.encoder.options", "noise")


class _MessagePassingBlock(nn.Module):
    def __init__(self, width: int, edge_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.receiver = Linear(width, width)
        self.sender = Linear(width, width, bias=False)
        self.edge = Linear(edge_width, width, bias=False)
        self.output = Linear(width, width)
        self.feed_forward = FeedForward(width, 2 * width, bias=True)

    def forward(self, states: Tensor, edge_chunks: list[Tensor], neighbor_chunks: list[Tensor]) -> Tensor:
        normalized = self.norm(states)
        # Absent neighbors index an extra last row, whose messages the ReLU sets to 0.
        senders = F.pad(self.sender(normalized), (0, 0, 0, 1), value=_ABSENT_SENDER_VALUE)
        receiver_chunks = self.receiver(normalized).split([len(neighbors) for neighbors in neighbor_chunks])
        chunks = zip(receiver_chunks, edge_chunks, neighbor_chunks, strict=True)
        messages = torch.cat([self._sum_messages(senders, *chunk) for chunk in chunks])
        return self._update_states(states, messages)

    @compilable
    def _sum_messages(self, senders: Tensor, receivers: Tensor, edges: Tensor, neighbors: Tensor) -> Tensor:
        messages = self.edge(edges)
        messages.add_(F.embedding(neighbors, senders))
        messages.add_(receivers[:, None])
        return messages.relu_().sum(1)

    @compilable
    def _update_states(self, states: Tensor, messages: Tensor) -> Tensor:
        states = states + self.output(messages / _MESSAGE_DIVISOR)
        return states + self.feed_forward(states)


class GraphEncoder(Encoder):
    """Encode each residue by passing messages between its `config.neighbours` nearest residues."""

    options_type = GraphOptions
    supports_static_shapes = True
    options: GraphOptions

    def __init__(self, config: EncoderConfig, code_width: int) -> None:
        super().__init__(config, code_width)
        feature_count = len(_TORSION_OFFSETS) * residue_features.TORSION_FEATURE_COUNT
        feature_count += residue_features.BURIAL_FEATURE_COUNT
        if self.options.sees_chain:
            feature_count += residue_features.GLOBAL_FEATURE_COUNT
        edge_width = self.options.edge_width
        self.from_residue = Linear(feature_count, config.width)
        self.from_edge = Linear(residue_features.EDGE_FEATURE_COUNT, config.width)
        self.to_edge = Linear(config.width, edge_width)
        self.from_edges = Linear(config.width, config.width)
        self.blocks = nn.ModuleList(_MessagePassingBlock(config.width, edge_width) for _ in range(config.blocks))
        self.norm = nn.LayerNorm(config.width)
        self.to_latent = Linear(config.width, code_width)

    def forward(self, batch: Batch) -> Latents:
        """Return the `[residue_count, code_width]` latents of `batch`."""
        with disable_autocast(batch.coords):
            if self.training:
                batch = add_coordinate_noise(batch, self.options.noise)
            geometry = residue_features.build_residue_geometry(batch)
            node_features = self._compute_node_features(geometry)

        edge_chunks, neighbor_chunks, edge_sums = [], [], []
        for rows in geometry.list_chunks():
            neighbors = geometry.neighbors[rows, : self.config.neighbours]
            is_absent = neighbors < 0
            with disable_autocast(batch.coords):
                valid_neighbors = torch.where(is_absent, neighbors[:, :1], neighbors)
                edge_features = residue_features.compute_edge_features(geometry, rows, valid_neighbors)
            edges, edge_sum = self._embed_edges(edge_features)
            edge_chunks.append(edges)
            edge_sums.append(edge_sum)
            neighbor_chunks.append(neighbors.masked_fill(is_absent, batch.residue_count))

        states = self.from_residue(node_features).float() + self.from_edges(torch.cat(edge_sums) / _MESSAGE_DIVISOR)
        for block in self.blocks:
            states = block(states, edge_chunks, neighbor_chunks)
        with disable_autocast(states):
            return self.to_latent(self.norm(states))

    @compilable
    def _embed_edges(self, edge_features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.from_edge(edge_features).relu_()
        return self.to_edge(hidden).relu_(), hidden.sum(1)

    def _compute_node_features(self, geometry: ResidueGeometry) -> Tensor:
        torsions = residue_features.compute_torsion_features(geometry)
        features = [geometry.shift_along_bonds(torsions, offset) for offset in _TORSION_OFFSETS]
        features.append(residue_features.compute_burial_features(geometry))
        if self.options.sees_chain:
            features.append(residue_features.compute_global_features(geometry))
        return torch.cat(features, 1)


def add_coordinate_noise(batch: Batch, max_std: float) -> Batch:
    """Add Gaussian noise to `batch`, with a standard deviation for each chain that is uniform up to `max_std` Å."""
    layout = batch.layout
    chain_stds = max_std * torch.rand(layout.chain_count, device=batch.coords.device)
    noise = chain_stds[layout.chain_index, None, None] * torch.randn_like(batch.coords)
    return batch._replace(coords=batch.coords + noise)
