"""The evaluation protocols. Each difference between them is one field."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ProbeHyperparameters:
    """Hold the values of the `probe.*` settings."""

    steps: int
    learning_rates: tuple[float, ...]
    hidden: int
    dropout: float
    weight_decay: float
    precision: str


@dataclass(frozen=True)
class EvaluationProtocol:
    """Describe how tokenizers are scored."""

    probe: ProbeHyperparameters
    """The defaults of the `probe.*` settings."""
    min_probe_epochs: int
    """Unless `probe.steps` is set, steps are added until training has this many epochs."""
    warmup_fraction: float
    """The fraction of the steps during which the learning rate increases linearly."""
    constant_rate_fraction: float
    """The fraction of the steps at the peak learning rate, before the cosine decay."""
    validation_count: int | None
    """The number of validation runs during training; None validates after every epoch."""
    standardizes_features: bool
    """Standardize features and regression targets, instead of adding a learned position and a layer norm."""
    selects_by_batch_f1: bool
    """Select a classifier by its mean F1 over validation batches, instead of by the reported metric."""
    selects_representation: bool
    """With `representation=auto`, probe both code vectors and ids, and keep the better on validation."""
    truncates_labels: bool
    """Truncate labels to integers in a batch whose chains have equal lengths."""
    max_task_chain_length: int | None
    """Longer examples are dropped from tasks."""
    averages_over_batches: bool
    """Report AUROC, F1 and utilization as means over batches, instead of over the whole split."""
    uses_shared_residues: bool
    """Score every tokenizer on the residues that all of them cover."""
    uses_paper_tokenizers: bool
    """Apply `Tokenizer.with_paper_protocol`: raw code vectors, true sequence for MIF, author numbers for ESM3."""
    normalizes_alignment_score: bool
    """Divide a conformer pair's alignment score by its mean length."""
    truncates_substitution_scores: bool
    """Truncate substitution scores to integers, after rounding the cosines of code vectors to float16."""
    pads_continuous_pairs: bool
    """Align continuous features together with the zero padding of their batch."""
    includes_self_similarity: bool
    """Count each code's cosine with itself in distinctiveness."""
    floors_usage_weights: bool
    """Weight codes by their count divided by the smallest count, rounded down."""


PAPER_BATCH_SIZE = 8
"""The number of chains in a batch of the authors' data loader."""

PROTOCOLS = {
    "default": EvaluationProtocol(
        probe=ProbeHyperparameters(
            steps=600, learning_rates=(3e-4, 1e-3, 4e-3), hidden=256, dropout=0.3, weight_decay=0.1, precision="fp32"
        ),
        min_probe_epochs=3,
        warmup_fraction=0.05,
        constant_rate_fraction=0.0,
        validation_count=20,
        standardizes_features=True,
        selects_by_batch_f1=False,
        selects_representation=True,
        truncates_labels=False,
        max_task_chain_length=None,
        averages_over_batches=False,
        uses_shared_residues=True,
        uses_paper_tokenizers=False,
        normalizes_alignment_score=True,
        truncates_substitution_scores=False,
        pads_continuous_pairs=False,
        includes_self_similarity=False,
        floors_usage_weights=False,
    ),
    "paper": EvaluationProtocol(
        probe=ProbeHyperparameters(
            steps=10_000,
            learning_rates=(0.1, 0.01, 1e-3, 1e-4, 5e-5, 1e-5, 5e-6, 1e-6),
            hidden=512,
            dropout=0.1,
            weight_decay=0.01,
            precision="auto",
        ),
        min_probe_epochs=0,
        warmup_fraction=0.02,
        constant_rate_fraction=0.1,
        validation_count=None,
        standardizes_features=False,
        selects_by_batch_f1=True,
        selects_representation=False,
        truncates_labels=True,
        max_task_chain_length=600,
        averages_over_batches=True,
        uses_shared_residues=False,
        uses_paper_tokenizers=True,
        normalizes_alignment_score=False,
        truncates_substitution_scores=True,
        pads_continuous_pairs=True,
        includes_self_similarity=True,
        floors_usage_weights=True,
    ),
}
