"""The title, unit, range and direction of every metric that is stored or displayed. This module imports no library."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum


class Direction(IntEnum):
    """Name the better end of a metric's range. A value multiplied by its direction is larger when it is better."""

    HIGHER = 1
    LOWER = -1
    NONE = 0


@dataclass(frozen=True)
class MetricDefinition:
    """Define how one metric is bounded, ranked and displayed.

    Attributes:
        title: The name in tables and on axes.
        description: One sentence that defines the metric.
        unit: The displayed unit. A metric in "%" is stored as a fraction.
        direction: Whether higher or lower values are better. `Direction.NONE` is never ranked.
        minimum: The lowest possible stored value.
        maximum: The highest possible stored value.
        format_spec: The format of a displayed value.
    """

    title: str
    description: str = ""
    unit: str = ""
    direction: Direction = Direction.NONE
    minimum: float = -math.inf
    maximum: float = math.inf
    format_spec: str = ".4g"

    @property
    def scale(self) -> int:
        """Return the factor from a stored value to a displayed one."""
        return 100 if self.unit == "%" else 1

    @property
    def label(self) -> str:
        """Return the title with the unit, such as "RMSD, Å"."""
        return f"{self.title}, {self.unit}" if self.unit else self.title

    @property
    def difference_unit(self) -> str:
        """Return the unit of a difference of two values: percentage points for a metric in "%"."""
        return "points" if self.unit == "%" else self.unit

    def format_value(self, value: float) -> str:
        """Return the stored `value` in the displayed unit, without that unit. NaN gives "undefined"."""
        if math.isnan(value):
            return "undefined"
        return format(self.scale * value, self.format_spec)


def _define_fraction(title: str, description: str, direction: Direction = Direction.HIGHER) -> MetricDefinition:
    return MetricDefinition(title, description, "%", direction, 0, 1, ".1f")


def _define_correlation(title: str, description: str) -> MetricDefinition:
    return MetricDefinition(title, description, "%", Direction.HIGHER, -1, 1, ".1f")


def _define_distance(title: str, description: str) -> MetricDefinition:
    return MetricDefinition(title, description, "Å", Direction.LOWER, minimum=0, format_spec=".2f")


def _define_similarity(title: str, description: str) -> MetricDefinition:
    return MetricDefinition(title, description, "", Direction.HIGHER, 0, 1, ".3f")


def _define_count(title: str, description: str, direction: Direction = Direction.NONE) -> MetricDefinition:
    return MetricDefinition(title, description, "", direction, minimum=0, format_spec=",.0f")


def _define_loss(title: str, description: str) -> MetricDefinition:
    return MetricDefinition(title, description, "", Direction.LOWER, format_spec=".3f")


def _define_retrieval(level: str) -> MetricDefinition:
    description = f"The mean fraction of a query's {level} relatives that rank before its first hit in another fold."
    return _define_fraction(f"{level.capitalize()} sensitivity", description)


# The `metric` column of results.csv.
_SCORES = {
    "auroc": _define_fraction("AUROC", "The area under the ROC curve of the probe's predictions; chance is 50%."),
    "macro_f1": _define_fraction("Macro F1", "The F1 score of the probe's predictions, averaged over classes."),
    "spearman": _define_correlation("Spearman", "The rank correlation with the true values; chance is 0%."),
    "pearson": _define_correlation("Pearson", "The linear correlation with the true values; chance is 0%."),
    "spearman_rmsd": _define_correlation("Spearman with RMSD", "The rank correlation with negative RMSD."),
    "pearson_rmsd": _define_correlation("Pearson with RMSD", "The linear correlation with negative RMSD."),
    "utilization": _define_fraction("Codes used", "The fraction of the codebook that occurs at least once."),
    "perplexity": _define_fraction("Normalized perplexity", "The perplexity divided by the codebook size."),
    "effective_codes": MetricDefinition(
        "Perplexity",
        "The number of equally frequent codes that would have the same entropy as the tokens.",
        "codes",
        Direction.HIGHER,
        minimum=0,
        format_spec=",.1f",
    ),
    "muv": MetricDefinition(
        "MUV", "The paper's marginal utility of vocabularization. It rises as a codebook collapses.", format_spec=".2e"
    ),
    "mean_cosine": MetricDefinition("Mean cosine", "The mean cosine of two codes.", "", Direction.NONE, -1, 1, ".3f"),
    "mean_abs_cosine": MetricDefinition(
        "Mean |cosine|", "The mean absolute cosine of two codes; 0 is orthogonal.", "", Direction.LOWER, 0, 1, ".3f"
    ),
    "near_duplicates": _define_fraction(
        "Near duplicates", "The fraction of pairs of codes with a cosine above 0.9.", Direction.LOWER
    ),
    "rmsd": _define_distance("RMSD", "The mean backbone RMSD of decoded chains after superposition."),
    "rmsd_worst": _define_distance("Worst RMSD", "The largest backbone RMSD of a decoded chain."),
    "rmsd_corrupted": _define_distance("RMSD with 1% wrong tokens", "The mean RMSD after 1% of the ids are replaced."),
    "tm_score": _define_similarity("TM-score", "The mean TM-score of decoded chains; above 0.5 is the same fold."),
    "lddt": _define_similarity("lDDT", "The mean fraction of local CA distances that decoding preserves."),
    "family": _define_retrieval("family"),
    "superfamily": _define_retrieval("superfamily"),
    "fold": _define_retrieval("fold"),
}

# Numeric columns of tokenizers.csv and results.csv.
_COLUMNS = {
    "codes": _define_count("Codes", "The size of the codebook."),
    "bits_per_residue": MetricDefinition(
        "Bits per residue", "The storage that the tokens of one residue need.", minimum=0, format_spec=".1f"
    ),
    "residues_per_second": _define_count("Residues per second", "The encoding speed.", Direction.HIGHER),
    "changed_by_noise": _define_fraction(
        "Changed by 0.1 Å of noise", "Stability: the fraction of tokens that coordinate noise changes.", Direction.LOWER
    ),
    "changed_by_cut": _define_fraction(
        "Changed over 20 Å from a cut",
        "Locality: the fraction of tokens far from the cut that change when a chain is cut in half.",
        Direction.LOWER,
    ),
    "chains": _define_count("Chains", "The number of scored chains."),
    "coverage": _define_fraction("Coverage", "The fraction of the data that was scored.", Direction.NONE),
    "leaked_sequences": _define_count("Leaked sequences", "Test chains that are near-duplicates of a training chain."),
    "leaked_groups": _define_count("Leaked groups", "Test chains that share a group with a training chain."),
}

# Names in metrics.csv, summary.json and W&B.
_LOGGED = {
    "train/loss": _define_loss("Training loss", "The weighted sum of all loss terms on training batches."),
    "validation/loss": _define_loss("Validation loss", "The weighted sum of all loss terms on validation chains."),
    "validation/rmsd": replace(_SCORES["rmsd"], title="Validation RMSD"),
    "validation/lddt": replace(_SCORES["lddt"], title="Validation lDDT"),
    "validation/utilization": _SCORES["utilization"],
    "validation/perplexity": _SCORES["effective_codes"],
    "bench/sites": replace(_SCORES["auroc"], title="Sites: AUROC"),
    "bench/regression": replace(_SCORES["spearman"], title="Regression: Spearman"),
    "bench/classes": replace(_SCORES["macro_f1"], title="Classes: macro F1"),
    "bench/chain_regression": replace(_SCORES["spearman"], title="Chain regression: Spearman"),
    "bench/residue_classes": replace(_SCORES["macro_f1"], title="Residue classes: macro F1"),
    "bench/validation": _define_correlation("Probes' validation score", "The mean validation score of all probes."),
    "size/encoder_parameters": _define_count("Encoder parameters", "The number of parameters of the encoder."),
    "size/flops": MetricDefinition("Training FLOPs", "The operations spent on training.", minimum=0, format_spec=".2e"),
}

_THROUGHPUT = {
    "speed/residues_per_second": _define_count("Training residues per second", "The throughput.", Direction.HIGHER),
    "speed/flops_per_second": MetricDefinition(
        "FLOPs per second", "The achieved rate of operations.", "", Direction.HIGHER, minimum=0, format_spec=".2e"
    ),
    "speed/data_wait_fraction": _define_fraction(
        "Waiting for data", "The fraction of training time that is spent waiting for a batch.", Direction.LOWER
    ),
}

METRIC_DEFINITIONS = _SCORES | _COLUMNS | _LOGGED | _THROUGHPUT
MAIN_LOGGED_METRICS = tuple(_LOGGED)


def get_metric_definition(name: str) -> MetricDefinition:
    """Return the definition of a metric. An unlisted metric is unbounded, has no unit and is not ranked.

    Args:
        name: A metric of `results.csv`, a numeric column of `tokenizers.csv`, or a logged name such as
            `validation/rmsd` or `bench/TASK/SPLIT/METRIC`.
    """
    if name in METRIC_DEFINITIONS:
        return METRIC_DEFINITIONS[name]
    last_component = name.rpartition("/")[2]
    if name.startswith("bench/") and last_component in _SCORES:
        return replace(_SCORES[last_component], title=name)
    return MetricDefinition(name)
