"""Prediction for new structures with a saved probe."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.config import CONTINUOUS
from aminoaseed.benchmark.probe.heads import get_heads_class
from aminoaseed.benchmark.probe.identity import select_tokenizer_variant
from aminoaseed.benchmark.probe.inputs import ProbeFeatures, ProbeInputs
from aminoaseed.benchmark.probe.saved import read_probe
from aminoaseed.corpus.progress import report_fraction
from aminoaseed.data.tasks.task import Example, TaskType
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.structures.io.scores import check_score_output, write_residue_scores
from aminoaseed.structures.io.streaming import read_structures
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.registry import load_tokenizer, resolve_recorded_source
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.devices import resolve_device
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import check_overwrite, has_prefix
from aminoaseed.utils.tables import write_table

PathArgument = str | os.PathLike[str]
_BATCH_RESIDUE_COUNT = 16_384
_STRUCTURE_SUFFIXES = (".pdb", ".cif")
logger = logging.getLogger(__name__)


class PredictionStats(NamedTuple):
    """Count the structure files that were predicted, and those that were unreadable or not covered."""

    predicted_count: int
    failed_count: int


class _ChainPrediction(NamedTuple):
    path: Path
    chain: Chain
    positions: NDArray[np.int64]
    values: Tensor
    """The score, regression value or highest class probability of each of `positions`, or of the chain."""
    class_indices: Tensor


def predict_labels(
    probe_directory: PathArgument,
    inputs: PathArgument | Iterable[PathArgument],
    tokenizer: PathArgument | Tokenizer | None = None,
    *,
    device: str | None = None,
    precision: str = "fp32",
) -> list[dict[str, Any]]:
    """Predict labels with a saved probe. Files that cannot be read are logged and skipped.

    Args:
        probe_directory: The output directory of `train_probe`.
        inputs: Structure files, directories or archives.
        tokenizer: The tokenizer or token file to use; by default the one that the probe was trained on.
        device: The tokenizer's device; by default the best available one.
        precision: The tokenizer's precision, `fp32` or `bf16`.

    Returns:
        A row for each residue, or for each chain in a per-chain task, with the columns of `predictions.csv`.
    """
    predictor = _Predictor(probe_directory, tokenizer, device, precision)
    return list(predictor.iterate_rows(_find_files(inputs)))


def write_predictions(
    probe_directory: PathArgument,
    inputs: PathArgument | Iterable[PathArgument],
    output_path: PathArgument,
    tokenizer: PathArgument | Tokenizer | None = None,
    *,
    device: str | None = None,
    precision: str = "fp32",
) -> PredictionStats:
    """Write the result of `predict_labels`, whose arguments this function shares, to `output_path`.

    A `.csv` file gets the rows. A `.pdb` or `.cif` file gets a copy of the single input structure, with the score,
    the regression value or the predicted class's probability in the B-factor column. An existing file is replaced
    only if it is such an output.
    """
    output_path = Path(output_path).expanduser()
    suffix = output_path.suffix.lower()
    if suffix in _STRUCTURE_SUFFIXES:
        check_score_output(output_path)
    elif suffix == ".csv":
        check_overwrite(output_path, _is_prediction_table, "a table of predictions")
    else:
        raise InputError(f"{output_path}: the output of predictions must end in .csv, .pdb or .cif")
    files = _find_files(inputs)
    predictor = _Predictor(probe_directory, tokenizer, device, precision)
    if suffix == ".csv":
        write_table(output_path, _get_columns(predictor.saved.task_type), predictor.iterate_rows(files))
    else:
        predictor.write_structure(files, output_path)
    return predictor.stats


class _Predictor:
    def __init__(
        self, directory: PathArgument, tokenizer: PathArgument | Tokenizer | None, device: str | None, precision: str
    ) -> None:
        directory = Path(directory).expanduser()
        self.saved = read_probe(directory)
        if not isinstance(tokenizer, Tokenizer):
            source = tokenizer or resolve_recorded_source(self.saved.tokenizer_source, directory)
            tokenizer = load_tokenizer(source, geometry=False, device=device, precision=precision)
        tokenizer = select_tokenizer_variant(self.saved, tokenizer)
        self._candidate = BenchmarkCandidate(tokenizer.info.label, tokenizer, device=resolve_device(device))
        self.stats = PredictionStats(0, 0)

    def iterate_rows(self, files: Sequence[Path]) -> Iterator[dict[str, Any]]:
        task_type = self.saved.task_type
        for prediction in self._predict_files(files):
            columns: list[Sequence[Any]] = []
            if not task_type.is_per_chain:
                chain = prediction.chain[prediction.positions]
                columns += [[f"{number}{code}" for number, code in chain.residue_ids()], chain.sequence]
            if task_type.has_classes:
                columns.append([self.saved.classes[index] for index in prediction.class_indices.tolist()])
            columns.append(prediction.values.tolist())
            for cells in zip(*columns, strict=True):
                row = (str(prediction.path), prediction.chain.chain_id, *cells)
                yield dict(zip(_get_columns(task_type), row, strict=True))

    def write_structure(self, files: Sequence[Path], output_path: Path) -> None:
        chain_scores = []
        for prediction in self._predict_files(files):
            if len(files) > 1 or prediction.path != files[0]:
                raise InputError(f"{output_path} can hold one structure file; pass one, or write a .csv table")
            scores = np.full(len(prediction.chain), np.nan)
            scores[prediction.positions] = prediction.values.numpy()
            chain_scores.append((prediction.chain, scores))
        write_residue_scores(files[0], chain_scores, output_path)

    def _predict_files(self, files: Sequence[Path]) -> Iterator[_ChainPrediction]:
        failures: dict[Path, str] = {}
        read_paths: set[Path] = set()
        predicted_paths: set[Path] = set()
        structures = read_structures(files, failures)
        with report_fraction("Predicting") as set_progress:
            for batch in batch_by_size(structures, _BATCH_RESIDUE_COUNT, lambda item: sum(map(len, item.chains))):
                paths = [structure.path for structure in batch for _ in structure.chains]
                chains = [chain for structure in batch for chain in structure.chains]
                read_paths.update(paths)
                for prediction in self._predict_chains(paths, chains):
                    predicted_paths.add(prediction.path)
                    yield prediction
                set_progress(batch[-1].input_fraction)
        uncovered_paths = sorted(read_paths - predicted_paths)
        for path in uncovered_paths:
            logger.warning("Skipped %s: %s does not cover it", path, self._candidate.label)
        if not predicted_paths:
            raise InputError("no input has a chain that can be predicted")
        self.stats = PredictionStats(len(predicted_paths), len(failures) + len(uncovered_paths))

    def _predict_chains(self, paths: Sequence[Path], chains: Sequence[Chain]) -> Iterator[_ChainPrediction]:
        task_type, probe = self.saved.task_type, self.saved.probe
        representation = self._candidate.resolve_representation(probe.representation, self.saved.config)
        all_features = self._candidate.encode_chains(chains, latents=representation == CONTINUOUS)
        indices = [index for index, features in enumerate(all_features) if len(features.positions)]
        if not indices:
            return
        examples = []
        for index in indices:
            labels = np.full(len(chains[index]), np.nan, np.float32)
            labels[all_features[index].positions] = 0
            examples.append(Example(chains[index], labels, split="", group=""))
        features = ProbeFeatures(self._candidate.tokenizer, representation, [all_features[index] for index in indices])
        inputs = ProbeInputs(examples, task_type, features, self.saved.config, mask_seed=None)
        self._check_shapes(inputs)
        inputs.standardize(probe.standardization.feature_mean, probe.standardization.feature_std)
        outputs = probe.predict(inputs, range(len(examples)))
        if task_type.has_classes:
            outputs = outputs.softmax(1)
        elif task_type is TaskType.BINARY:
            outputs = outputs.sigmoid()
        chain_outputs = outputs.split(1 if task_type.is_per_chain else inputs.lengths.tolist())
        for index, output in zip(indices, chain_outputs, strict=True):
            yield _ChainPrediction(paths[index], chains[index], all_features[index].positions, *output.max(1))

    def _check_shapes(self, inputs: ProbeInputs) -> None:
        probe = self.saved.probe
        hidden_width = self.saved.config.probe_hyperparameters.hidden
        with torch.random.fork_rng(devices=[]):
            heads_class = get_heads_class(probe.protocol)
            expected_state = heads_class.create_initial_state(inputs, hidden_width, len(self.saved.classes) or 1)
        expected_shapes = {name: tuple(tensor.shape) for name, tensor in expected_state.items()}
        actual_shapes = {name: tuple(tensor.shape) for name, tensor in probe.state.items()}
        if actual_shapes != expected_shapes or len(probe.standardization.feature_mean) != inputs.width:
            raise InputError(
                f"the probe's weights have the shapes {actual_shapes}, but the features of {self._candidate.label} "
                f"need {expected_shapes}"
            )


def _find_files(inputs: PathArgument | Iterable[PathArgument]) -> list[Path]:
    return find_structure_files([inputs] if isinstance(inputs, str | os.PathLike) else list(inputs))


def _get_columns(task_type: TaskType) -> list[str]:
    columns = ["structure", "chain"]
    if not task_type.is_per_chain:
        columns += ["residue", "amino_acid"]
    columns.append("score" if task_type is TaskType.BINARY else "prediction")
    if task_type.has_classes:
        columns.append("probability")
    return columns


def _is_prediction_table(path: Path) -> bool:
    return any(has_prefix(path, ",".join(_get_columns(task_type)) + "\n") for task_type in TaskType)
