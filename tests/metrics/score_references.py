"""Random predictions, and their scores according to scikit-learn and SciPy."""

from functools import partial

import numpy as np
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import f1_score, roc_auc_score

from aminoaseed.metrics import statistics


def sample_predictions(label_type, seed, size=90):
    """Return predictions and targets with ties. Only the first half of the predictions lies between 0 and 1."""
    generator = np.random.default_rng(seed)
    if label_type == "classes":
        return generator.integers(7, size=size).astype(float), generator.integers(5, size=size).astype(float)
    predictions = np.r_[generator.random(size // 2), 30 * generator.normal(size=size - size // 2)].round(1)
    if label_type == "binary":
        return predictions, (generator.random(size) < 0.4).astype(float)
    return predictions, generator.normal(size=size).round(1)


# By name: the scorer factory, the label type, and the reference as a function of targets and predictions.
REFERENCES = {
    "auroc": (statistics.create_auroc_scorer, "binary", roc_auc_score),
    "pearson": (statistics.create_pearson_scorer, "regression", lambda *arrays: pearsonr(*arrays)[0]),
    "spearman": (statistics.create_spearman_scorer, "regression", lambda *arrays: spearmanr(*arrays)[0]),
    "macro_f1": (
        statistics.create_macro_f1_scorer,
        "classes",
        lambda targets, predictions: f1_score(targets, predictions, average="macro", labels=np.unique(targets)),
    ),
    "macro_f1_with_predicted_classes": (
        partial(statistics.create_macro_f1_scorer, include_predicted_classes=True),
        "classes",
        partial(f1_score, average="macro"),
    ),
}
