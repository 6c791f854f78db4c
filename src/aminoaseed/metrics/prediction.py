"""torchmetrics classes that score the predictions of several probe heads at once.

`update` takes predictions of shape `[head_count, observation_count]` and targets of shape `[observation_count]`.
`compute` returns `[head_count]` scores on the CPU.
"""

import numpy as np
import torch
from jaxtyping import Float, Shaped
from torch import Tensor
from torch.nn import functional as F
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from aminoaseed.metrics.statistics import ScorerFactory, compute_point_estimate


class SplitScore(Metric):
    """Score a whole split, independently of batch size, batch order and the number of ranks.

    Predictions are stored unchanged, whereas torchmetrics' AUROC applies a sigmoid to some batches only.

    Args:
        create_scorer: A function of `aminoaseed.metrics.statistics`, such as `create_auroc_scorer`.
    """

    full_state_update = False
    higher_is_better = True
    predictions: list[Tensor]
    targets: list[Tensor]

    def __init__(self, create_scorer: ScorerFactory) -> None:
        super().__init__()
        self.create_scorer = create_scorer
        self.add_state("predictions", [], dist_reduce_fx="cat")
        self.add_state("targets", [], dist_reduce_fx="cat")

    def update(self, predictions: Shaped[Tensor, "heads items"], targets: Shaped[Tensor, " items"]) -> None:
        """Store one batch."""
        self.predictions.append(predictions.detach().float().T)
        self.targets.append(targets.float())

    def compute(self) -> Float[Tensor, " heads"]:
        """Return each head's score, which is NaN if it is undefined."""
        predictions = dim_zero_cat(self.predictions).cpu().numpy()
        targets = dim_zero_cat(self.targets).cpu().numpy()
        scores = [compute_point_estimate(self.create_scorer, column, targets) for column in predictions.T]
        return torch.from_numpy(np.array(scores))


class BatchMeanF1(Metric):
    """Average F1 over batches, as the authors' code does. The result depends on batch size and order.

    Args:
        class_count: The number of classes. Predictions and targets are class indices.
        positive_class_only: Score class 1 alone, instead of the mean over a batch's true and predicted classes.
    """

    full_state_update = False
    higher_is_better = True
    batch_scores: list[Tensor]

    def __init__(self, class_count: int, positive_class_only: bool) -> None:
        super().__init__()
        self.class_count = class_count
        self.positive_class_only = positive_class_only
        self.add_state("batch_scores", [], dist_reduce_fx="cat")

    def update(self, predictions: Shaped[Tensor, "heads items"], targets: Shaped[Tensor, " items"]) -> None:
        """Score one batch without synchronizing with the device. An undefined F1 counts as 0."""
        is_predicted = F.one_hot(predictions.long(), self.class_count)
        is_target = F.one_hot(targets.long(), self.class_count)
        true_positives = (is_predicted * is_target).sum(1)
        total_counts = is_predicted.sum(1) + is_target.sum(0)
        f1_scores = 2 * true_positives / total_counts.clamp(min=1)
        macro_f1_scores = f1_scores.sum(1) / total_counts.count_nonzero(1)
        scores = f1_scores[:, 1] if self.positive_class_only else macro_f1_scores
        self.batch_scores.append(scores[None])

    def compute(self) -> Float[Tensor, " heads"]:
        """Return each head's mean over the batches."""
        return dim_zero_cat(self.batch_scores).cpu().mean(0)
