"""The reader of W&B sweep files whose command is `fit`, `bench` or `probe`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aminoaseed.sweeps.search_space import SearchSpace, TrialValues
from aminoaseed.utils.config import read_yaml, require_choice
from aminoaseed.utils.errors import InputError, format_suggestion, wrap_errors
from aminoaseed.utils.files import get_presets_directory

_STUDY_DIRECTORY = get_presets_directory() / "sweeps"
_VALUES_MACRO = "${args_no_hyphens}"
_VARIABLE_PATTERN = re.compile(r"\$\{envvar:([A-Z0-9_]*)\}")
_LAUNCHER_PATTERN = re.compile(r"\$\{env\}|\$\{interpreter\}|-m|(.*/)?python[\d.]*")
_PROGRAM_PATTERN = re.compile(r"(?:.*/)?aminoaseed(?:[./](?P<command>fit|probe)(?:\.py)?)?")
_COMMANDS = ("fit", "bench", "probe")

type Overrides = Mapping[str, Any] | Sequence[str]
"""Settings by dotted key, or as `key=value` strings."""


@dataclass(frozen=True)
class SweepFile:
    """Hold a validated sweep file.

    Attributes:
        name: Its `name`, or the stem of its file name.
        content: All its keys.
        search_space: Its `parameters`.
        command: "fit", "bench" or "probe".
        arguments: The command's arguments, which include W&B's macro for the swept values.
    """

    name: str
    content: dict[str, Any]
    search_space: SearchSpace
    command: str
    arguments: list[str]

    @property
    def metric_name(self) -> str | None:
        """Return the name of the metric that the sweep optimizes, if any."""
        metric = self.content.get("metric")
        return metric["name"] if metric else None

    def build_argv(self, values: TrialValues) -> list[str]:
        """Return the command and its arguments for a trial, with `values` formatted as W&B's agent does."""
        index = self.arguments.index(_VALUES_MACRO)
        return [self.command, *self.arguments[:index], *_format_overrides(values), *self.arguments[index + 1 :]]

    def generate_values(self, trial_count: int | None = None, seed: int = 0) -> list[TrialValues]:
        """Return the values of a local sweep's trials: at most `trial_count`, which defaults to `run_cap`."""
        trial_count = trial_count or self.content.get("run_cap")
        method = self.content["method"]
        if method == "grid":
            return self.search_space.enumerate_grid()[:trial_count]
        if method != "random":
            raise InputError(f"method: {method} needs --wandb; grid and random run without it")
        if trial_count is None:
            raise InputError("a random sweep needs a number of trials: pass --count N, or set run_cap in the file")
        return self.search_space.sample_trials(trial_count, seed)


def read_sweep_file(source: str, overrides: Overrides = ()) -> SweepFile:
    """Read and validate a sweep file.

    Args:
        source: A path, or the name of a shipped study such as `laptop/codebook`.
        overrides: Settings for every trial. They replace the same keys in the file's command.
    """
    path = _resolve_source(source)
    content = read_yaml(path)
    with wrap_errors(path):
        require_choice("method", content.get("method", ""), ("grid", "random", "bayes"))
        _validate_metric(content.get("metric"))
        if content.get("run_cap") is not None:
            content["run_cap"] = _parse_run_cap(content["run_cap"])
        search_space = SearchSpace(content.get("parameters"))
        command, arguments = _parse_command(content)
        arguments = _apply_overrides(arguments, _format_overrides(overrides), search_space.get_keys())
    return SweepFile(str(content.get("name") or path.stem), content, search_space, command, arguments)


def _format_overrides(overrides: Overrides) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{key}={value}" for key, value in overrides.items()]
    return list(overrides)


def _resolve_source(source: str) -> Path:
    if Path(source).is_file():
        return Path(source)
    studies = {f"{path.parent.name}/{path.stem}": path for path in _STUDY_DIRECTORY.glob("*/*.yaml")}
    if source.lower() not in studies:
        raise InputError(f"{source} is neither a file nor a shipped study. {format_suggestion(source, studies)}")
    return studies[source.lower()]


def _validate_metric(metric: Any) -> None:
    if metric is None:
        return
    if not isinstance(metric, dict) or not isinstance(metric.get("name"), str):
        raise InputError(f"metric must have the form {{name: validation/loss, goal: minimize}}, not {metric!r}")
    require_choice("metric.goal", metric.get("goal", "minimize"), ("minimize", "maximize"))


def _parse_run_cap(value: Any) -> int:
    text = str(value).strip().removesuffix(".0")
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"run_cap must be an integer of at least 1, not {value!r}")
    return int(text)


def _parse_command(content: dict[str, Any]) -> tuple[str, list[str]]:
    """Return the subcommand and its arguments. Any other program is rejected, because the file may be untrusted."""
    items = content.get("command")
    argv = []
    for item in items if isinstance(items, list) else []:
        argv.append(str(content.get("program") if item == "${program}" else item))
    while argv and _LAUNCHER_PATTERN.fullmatch(argv[0]):
        del argv[0]
    if argv and (program := _PROGRAM_PATTERN.fullmatch(argv.pop(0))):
        if program["command"]:
            argv.insert(0, program["command"])
        if _VALUES_MACRO in argv and argv[0] in _COMMANDS:
            return argv[0], argv[1:]
    raise InputError(
        "command must be a list that runs aminoaseed's fit, bench or probe, such as "
        f'["${{interpreter}}", -m, aminoaseed.fit, --config, small, "{_VALUES_MACRO}"]'
    )


def _apply_overrides(arguments: Sequence[str], overrides: Sequence[str], swept_keys: set[str]) -> list[str]:
    overridden_keys = {override.partition("=")[0] for override in overrides}
    if "flop_budget" in swept_keys:
        swept_keys = swept_keys | {"trainer.max_steps"}
    if conflicts := overridden_keys & swept_keys:
        raise InputError(f"the sweep determines {min(conflicts)}, so it cannot also be set on the command line")
    result = []
    for argument in arguments:
        key, separator, _ = argument.partition("=")
        if argument == _VALUES_MACRO:
            result += [*overrides, argument]
        elif not (separator and key in overridden_keys):
            result.append(_expand_variables(argument))
    return result


def _expand_variables(argument: str) -> str:
    for name in _VARIABLE_PATTERN.findall(argument):
        if not os.environ.get(name):
            key, separator, _ = argument.partition("=")
            alternative = f", or pass {key}=..." if separator else ""
            raise InputError(f"set the environment variable {name}{alternative}")
    return _VARIABLE_PATTERN.sub(lambda match: os.environ[match[1]], argument)
