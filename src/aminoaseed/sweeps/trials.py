"""Validation and naming of a sweep's trials, before any of them runs.

A trial's name is a hash of its settings, its inputs and its plug-ins' source, so a change to any of them gives a new
trial. Existing sweep directories contain these names, which makes the hash a file format.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from aminoaseed.structures.io.inputs import find_structure_files, is_path_list
from aminoaseed.sweeps.input_hashes import find_plugin_module, hash_input, hash_module_source
from aminoaseed.sweeps.search_space import TrialValues
from aminoaseed.sweeps.sweep_file import SweepFile
from aminoaseed.utils.config import flatten_config
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import hash_json

_STRUCTURE_DIRECTORY_KEYS = ("structures", "bench.options.structures")
_COMPONENT_KEYS = ("model.encoder.target", "model.quantizer.target", "model.decoder.target")
# These do not change a result, or are paths of inputs, which are hashed by content.
_HASH_EXCLUDED_PREFIXES = (
    "wandb.",
    "checkpoint_",
    "cache",
    "data.workers",
    "data.path",
    "bench.suite",
    *_STRUCTURE_DIRECTORY_KEYS,
)
# The keys of release 0.1, by section. Any other key is hashed only if its value is not the default, so that adding
# a key renames no trial. Do not extend this table.
_ALWAYS_HASHED_KEYS = {
    "": "name run_dir seed validate_every flop_budget "
    "protocol representation amino_acids mask seeds resamples controls tasks",
    "data": "batch_size global_batch_size crop validation_crop fraction",
    "data.prepare": "min_length max_composition paper_rules max_length deposited_before max_resolution chains split "
    "validation_fraction split_seed",
    "model": "pair_width geometry_codes",
    "model.encoder": "target width heads blocks neighbours",
    "model.quantizer": "target codes width",
    "model.decoder": "target width heads blocks",
    "loss": "distance direction binned_distance binned_direction inverse_folding composition shape burial mobility "
    "contacts spread commitment quantization",
    "optimizer": "lr betas weight_decay warmup_fraction min_lr_fraction",
    "bench": "only",
    "probe": "steps learning_rates hidden dropout weight_decay precision",
}
# The defaults of release 0.1 for the keys that now default to "auto".
_LEGACY_DEFAULTS = {"representation": "codes", "trainer.precision": "32-true"}


@dataclass(frozen=True)
class Trial:
    """Hold the `name` of a trial's directory, its swept `values` with dotted keys, and its command line `argv`."""

    name: str
    values: TrialValues
    argv: list[str]

    @property
    def description(self) -> str:
        """Return `values` as `key=value`, separated by spaces."""
        return " ".join(f"{key}={value}" for key, value in self.values.items())


@dataclass(frozen=True)
class TrialConfig:
    """Hold the validated command line of a trial.

    Attributes:
        settings: All settings, with dotted keys, and the options `only` and `precision`.
        defaults: The default of each setting.
        inputs: The paths and tokenizers that the trial reads.
        plugin_modules: The user's modules that the trial imports.
    """

    settings: dict[str, Any]
    defaults: dict[str, Any]
    inputs: list[str]
    plugin_modules: list[str]

    def get_hashed_settings(self) -> dict[str, Any]:
        """Return the settings that are part of the trial's name."""
        hashed_settings = {}
        for key, value in self.settings.items():
            section, _, name = key.rpartition(".")
            is_default = key in self.defaults and value == self.defaults[key]
            is_always_hashed = name in _ALWAYS_HASHED_KEYS.get(section, "").split()
            if (is_always_hashed or not is_default) and not key.startswith(_HASH_EXCLUDED_PREFIXES):
                hashed_settings[key] = value
        return hashed_settings


def configure_trial(sweep: SweepFile, argv: Sequence[str]) -> TrialConfig:
    """Validate the command line `argv` of a trial of `sweep` with the parser that the trial will use."""
    from aminoaseed.commands import EXIT_ERROR, parse_arguments

    with wrap_errors(sweep.name):
        try:
            arguments = parse_arguments(argv)
        except SystemExit as system_exit:
            if system_exit.code != EXIT_ERROR:
                raise
            raise InputError(f"the command line of a trial is invalid: {' '.join(argv)}") from None
        config, inputs = arguments.configure(arguments)
        if getattr(config, "run_dir", None) or getattr(arguments, "output", None):
            raise InputError("remove run_dir and -o: the sweep assigns each trial a directory")
    settings = flatten_config(asdict(config))
    settings |= {option: getattr(arguments, option, None) for option in ("only", "precision")}
    plugin_modules = list(getattr(arguments, "modules", ()))
    if sweep.command == "fit":
        plugin_modules += [settings[key].partition(":")[0] for key in _COMPONENT_KEYS if ":" in settings[key]]
    else:
        plugin_modules += filter(None, map(find_plugin_module, inputs[1:]))
    inputs = [*inputs, *(settings[key] for key in _STRUCTURE_DIRECTORY_KEYS if settings.get(key))]
    if is_path_list(Path(settings.get("data.path") or "").expanduser()):
        inputs += map(str, find_structure_files([settings["data.path"]]))
    defaults = flatten_config(asdict(type(config)()))
    return TrialConfig(settings, defaults, inputs, plugin_modules)


def plan_trials(
    sweep: SweepFile, all_values: Iterable[TrialValues], output_directory: Path, uses_legacy_defaults: bool = False
) -> list[Trial]:
    """Validate and name one trial for each distinct element of `all_values`.

    Args:
        sweep: The sweep file.
        all_values: The swept values of each trial.
        output_directory: The sweep's directory.
        uses_legacy_defaults: Whether the trials run with the defaults of release 0.1.
    """
    hash_input_once = cache(partial(hash_input, output_directory=output_directory))
    hash_module_once = cache(hash_module_source)
    trials = {}
    for values in track_progress(all_values, "Validating trials"):
        argv = sweep.build_argv(values)
        config = configure_trial(sweep, argv)
        settings = config.get_hashed_settings()
        if uses_legacy_defaults:
            _restore_legacy_defaults(argv, settings, config)
        hashes = [*map(hash_input_once, config.inputs), *map(hash_module_once, config.plugin_modules)]
        flat_values = flatten_config(values)
        name = f"trial-{hash_json([settings, flat_values, hashes])[:8]}"
        trials[name] = Trial(name, flat_values, argv)
    return list(trials.values())


def _restore_legacy_defaults(argv: list[str], hashed_settings: dict[str, Any], config: TrialConfig) -> None:
    """Update `argv` and `hashed_settings` for the settings whose default has changed since release 0.1."""
    explicit_keys = {argument.partition("=")[0] for argument in argv}
    for key, legacy_value in _LEGACY_DEFAULTS.items():
        if hashed_settings.get(key) == "auto" and key not in explicit_keys:
            argv.append(f"{key}={legacy_value}")
            hashed_settings[key] = legacy_value
    if config.settings.get("bench.suite") and "bench.options.representation" not in config.settings:
        argv.append("bench.options.representation=codes")
