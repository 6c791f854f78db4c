"""The registry of evaluators. It names classes by import path, so that listing them does not import torch."""

EVALUATORS = {
    "effectiveness": "aminoaseed.benchmark.evaluators.effectiveness:EffectivenessEvaluator",
    "sensitivity": "aminoaseed.benchmark.evaluators.sensitivity:SensitivityEvaluator",
    "retrieval": "aminoaseed.benchmark.evaluators.retrieval:RetrievalEvaluator",
    "distinctiveness": "aminoaseed.benchmark.evaluators.distinctiveness:DistinctivenessEvaluator",
    "utilization": "aminoaseed.benchmark.evaluators.utilization:UtilizationEvaluator",
    "reconstruction": "aminoaseed.benchmark.evaluators.reconstruction:ReconstructionEvaluator",
}
"""The `Evaluator` subclass of each perspective, in the order of evaluation."""
