import numpy as np
import pytest
import torch
from metrics.score_references import REFERENCES, sample_predictions
from sklearn.metrics import f1_score

from aminoaseed.metrics.prediction import BatchMeanF1, SplitScore


@pytest.mark.parametrize("name", ["auroc", "spearman", "macro_f1"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("batch_size", [7, 5000])
def test_split_score_is_independent_of_batches_and_precision(name, dtype, batch_size):
    create_scorer, label_type, compute_reference = REFERENCES[name]
    predictions, targets = (torch.tensor(values).to(dtype) for values in sample_predictions(label_type, 0, 1000))
    head_predictions = torch.stack([predictions, predictions.flip(0)])
    metric = SplitScore(create_scorer)
    for indices in torch.randperm(1000).split(batch_size):
        metric.update(head_predictions[:, indices], targets[indices])
    expected = [compute_reference(targets.double().numpy(), row.double().numpy()) for row in head_predictions]
    assert metric.compute().tolist() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("class_count", "average"), [(2, "binary"), (9, "macro")])
def test_batch_mean_f1_equals_mean_of_scikit_learn_scores(class_count, average):
    generator = np.random.default_rng(0)
    predictions = generator.integers(class_count, size=(5, 3, 6))
    targets = generator.integers(class_count, size=(5, 6))
    predictions[0] = targets[0] = 0
    metric = BatchMeanF1(class_count, positive_class_only=average == "binary")
    expected = []
    for batch_predictions, batch_targets in zip(predictions, targets, strict=True):
        metric.update(torch.from_numpy(batch_predictions), torch.from_numpy(batch_targets))
        expected.append([f1_score(batch_targets, row, average=average, zero_division=0) for row in batch_predictions])
    assert metric.compute().tolist() == pytest.approx(np.mean(expected, axis=0))
