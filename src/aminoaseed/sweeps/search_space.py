"""Enumeration and sampling of the `parameters` of a W&B sweep file."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from random import Random
from typing import Any

from aminoaseed.utils.config import flatten_config
from aminoaseed.utils.errors import InputError, format_suggestion, wrap_errors

MAX_TRIAL_COUNT = 10_000

type TrialValues = dict[str, Any]
"""The value of each swept key in one trial."""
type _Specification = Mapping[str, Any]
"""The entry of one key in `parameters`."""
type _Sampler = Callable[[Random, Mapping[str, float]], float]


def _sample_log_uniform_values(generator: Random, bounds: Mapping[str, float]) -> float:
    return math.exp(generator.uniform(math.log(bounds["min"]), math.log(bounds["max"])))


_SAMPLERS: dict[str, _Sampler] = {
    "int_uniform": lambda generator, bounds: generator.randint(int(bounds["min"]), int(bounds["max"])),
    "uniform": lambda generator, bounds: generator.uniform(bounds["min"], bounds["max"]),
    "log_uniform": lambda generator, bounds: math.exp(generator.uniform(bounds["min"], bounds["max"])),
    "inv_log_uniform": lambda generator, bounds: math.exp(-generator.uniform(bounds["min"], bounds["max"])),
    "log_uniform_values": _sample_log_uniform_values,
    # If log(1/x) is uniform between two values, then so is log(x).
    "inv_log_uniform_values": _sample_log_uniform_values,
    "normal": lambda generator, shape: generator.gauss(shape.get("mu", 0), shape.get("sigma", 1)),
    "log_normal": lambda generator, shape: generator.lognormvariate(shape.get("mu", 0), shape.get("sigma", 1)),
    "beta": lambda generator, shape: generator.betavariate(shape.get("a", 1), shape.get("b", 1)),
}


class SearchSpace:
    """Generate the values of a sweep's trials.

    Args:
        parameters: The `parameters` of a sweep file. A nested `parameters` gives dotted keys.
    """

    def __init__(self, parameters: Any) -> None:
        self._specifications = dict(_flatten_parameters(parameters, prefix=""))

    def get_keys(self) -> set[str]:
        """Return the dotted keys that the sweep sets, including those inside values that are mappings."""
        keys = set(self._specifications)
        for key, specification in self._specifications.items():
            with _wrap_specification_errors(key):
                for value in _get_listed_values(specification):
                    keys.update(flatten_config({key: value}))
        return keys

    def enumerate_grid(self) -> list[TrialValues]:
        """Return every combination of values. The last key varies fastest."""
        axes = []
        for key, specification in self._specifications.items():
            with _wrap_specification_errors(key):
                axes.append(_get_listed_values(specification) or _enumerate_range(specification))
        trial_count = math.prod(map(len, axes))
        if trial_count > MAX_TRIAL_COUNT:
            raise InputError(f"the grid has {trial_count:,} trials; the limit is {MAX_TRIAL_COUNT:,}")
        return [dict(zip(self._specifications, values, strict=True)) for values in itertools.product(*axes)]

    def sample_trials(self, trial_count: int, seed: int) -> list[TrialValues]:
        """Return `trial_count` random trials. With the same `seed`, a larger count gives the same first trials."""
        if not 1 <= trial_count <= MAX_TRIAL_COUNT:
            raise InputError(f"the number of trials must be from 1 to {MAX_TRIAL_COUNT:,}, not {trial_count:,}")
        generator = Random(seed)
        trials = []
        for _ in range(trial_count):
            values = {}
            for key, specification in self._specifications.items():
                with _wrap_specification_errors(key):
                    values[key] = _sample_value(specification, generator)
            trials.append(values)
        return trials


def _wrap_specification_errors(key: str) -> AbstractContextManager[None]:
    message = "expected value, values, or a distribution with its bounds"
    return wrap_errors(key, message, KeyError, TypeError, ValueError, ArithmeticError)


def _flatten_parameters(parameters: Any, prefix: str) -> Iterator[tuple[str, _Specification]]:
    if not isinstance(parameters, Mapping) or not parameters:
        raise InputError(f"{prefix}parameters must name the keys to sweep")
    for name, specification in parameters.items():
        key = f"{prefix}{name}"
        if not isinstance(specification, Mapping):
            raise InputError(f"{key} needs `values: [...]` or `value: ...` below it")
        if "parameters" in specification:
            yield from _flatten_parameters(specification["parameters"], f"{key}.")
        else:
            yield key, specification


def _get_listed_values(specification: _Specification) -> list[Any]:
    """Return the `value` or the `values` of `specification`, or an empty list if it is a distribution."""
    if "value" in specification:
        return [specification["value"]]
    if "values" not in specification:
        return []
    values = specification["values"]
    if not isinstance(values, list) or not values:
        raise InputError(f"values must be a list that is not empty, not {values!r}")
    return values


def _parse_distribution(specification: _Specification) -> tuple[str, dict[str, float]]:
    """Return the name of the distribution and its numeric parameters."""
    has_integer_bounds = all(isinstance(specification.get(bound), int) for bound in ("min", "max"))
    name = specification.get("distribution", "int_uniform" if has_integer_bounds else "uniform")
    parameters = {key: float(value) for key, value in specification.items() if key != "distribution"}
    return str(name), parameters


def _enumerate_range(specification: _Specification) -> list[float]:
    name, parameters = _parse_distribution(specification)
    if name not in ("int_uniform", "q_uniform"):
        raise InputError(f"a grid takes values, int_uniform or q_uniform, not {name}; use method: random")
    step = parameters.get("q", 1)
    value_count = math.floor((parameters["max"] - parameters["min"]) / step + 1e-9) + 1
    if not 1 <= value_count <= MAX_TRIAL_COUNT:
        raise InputError(f"the range must contain from 1 to {MAX_TRIAL_COUNT:,} values, not {value_count:,}")
    return [_remove_rounding_error(parameters["min"] + index * step) for index in range(value_count)]


def _sample_value(specification: _Specification, generator: Random) -> Any:
    if values := _get_listed_values(specification):
        return generator.choices(values, specification.get("probabilities"))[0]
    name, parameters = _parse_distribution(specification)
    sampler = _SAMPLERS.get(name.removeprefix("q_"))
    if sampler is None:
        raise InputError(f"unknown distribution {name}. {format_suggestion(name, _SAMPLERS)}")
    value = sampler(generator, parameters)
    if not name.startswith("q_"):
        return value
    step = parameters.get("q", 1)
    return _remove_rounding_error(round(value / step) * step)


def _remove_rounding_error(value: float) -> float:
    return int(value) if value == int(value) else float(f"{value:.12g}")
