"""The names that `model.encoder.target`, `model.quantizer.target` and `model.decoder.target` accept."""

import math
import sys
from collections.abc import Mapping
from importlib import import_module

from aminoaseed.models.config import DEFAULT_LOSS_WEIGHTS, ModelConfig
from aminoaseed.models.parts import Component, Decoder, Encoder, Quantizer
from aminoaseed.utils.errors import InputError, format_suggestion

# Each name is hashed into `tokenizer_id`, so it must never change. Modules are relative to `aminoaseed.models`.
_COMPONENTS: dict[type[Component], dict[str, str]] = {
    Encoder: {
        "geometric": "encoders.geometric:GeometricEncoder",
        "graph": "encoders.graph:GraphEncoder",
        "positional": "encoders.positional:PositionalEncoder",
        "spherical": "encoders.spherical:SphericalEncoder",
    },
    Quantizer: {
        "embedded": "quantizers.embedded:EmbeddedResidualQuantizer",
        "ema": "quantizers.ema:EmaQuantizer",
        "fsq": "quantizers.fsq:FiniteScalarQuantizer",
        "reparameterized": "quantizers.codebook:ReparameterizedQuantizer",
        "residual": "quantizers.residual:ResidualQuantizer",
        "residual_ema": "quantizers.residual_ema:ResidualEmaQuantizer",
        "vanilla": "quantizers.codebook:VanillaQuantizer",
    },
    Decoder: {
        "neighborhood": "decoders.neighborhood:NeighborhoodDecoder",
        "positional": "decoders.positional:PositionalDecoder",
        "contrastive": "decoders.contrastive:ContrastiveDecoder",
        "relative_frame": "decoders.relative_frame:RelativeFrameDecoder",
        "residue": "decoders.residue:ResidueDecoder",
        "transformer": "decoders.transformer:TransformerDecoder",
    },
}


def get_component_class[Base: Component](target: str, base: type[Base]) -> type[Base]:
    """Resolve a `target` to its class.

    Args:
        target: A registered name, or `module:Class` for a module that is already imported.
        base: `Encoder`, `Quantizer` or `Decoder`.

    Returns:
        A subclass of `base`.
    """
    role = base.__name__.lower()
    registered = _COMPONENTS[base]
    if target in registered:
        module_name, _, class_name = registered[target].partition(":")
        module = import_module(f"aminoaseed.models.{module_name}")
    elif ":" in target:
        module_name, _, class_name = target.partition(":")
        # A target may come from an untrusted export, and importing a module runs its code.
        if module_name not in sys.modules:
            raise InputError(
                f"the {role} is {target}, and a file is never allowed to import code; "
                f"if you trust {module_name}, import it first or pass --import {module_name}"
            )
        module = sys.modules[module_name]
    else:
        suggestion = format_suggestion(target, registered)
        raise InputError(f"unknown {role} {target!r}. {suggestion} Name a custom {role} as module:Class.")
    component_class = vars(module).get(class_name)
    if not (isinstance(component_class, type) and issubclass(component_class, base)):
        raise InputError(f"{target} is not a subclass of aminoaseed.models.parts.{base.__name__}")
    return component_class


def get_custom_modules(config: ModelConfig) -> list[str]:
    """Return the modules that the `module:Class` targets of `config` name."""
    targets = (config.encoder.target, config.quantizer.target, config.decoder.target)
    return [target.partition(":")[0] for target in targets if ":" in target]


def validate_components(config: ModelConfig, loss_weights: Mapping[str, float] | None = None) -> list[str]:
    """Validate targets, options and loss weights without building the model.

    Args:
        config: The `model` keys. Custom modules must already be imported.
        loss_weights: The `loss` keys.

    Returns:
        The names in `loss_weights` that have no effect: they differ from their default, and belong to a loss that
        this quantizer or these decoder options leave out. A preset may hold them for another quantizer.

    Raises:
        InputError: A target or an option is invalid, or a weight is negative or has an unknown name.
    """
    active_names: list[str] = []
    known_names = set(DEFAULT_LOSS_WEIGHTS)
    for component_config, base in ((config.encoder, Encoder), (config.quantizer, Quantizer), (config.decoder, Decoder)):
        component_class: type[Component] = get_component_class(component_config.target, base)
        component_class.parse_options(component_config)
        active_names += component_class.get_loss_names(component_config)
        known_names.update(component_class.loss_names, active_names)

    unused_names = []
    for name, weight in (loss_weights or {}).items():
        if name not in known_names:
            raise InputError(f"unknown key loss.{name}: the losses of this model are {', '.join(active_names)}")
        if not isinstance(weight, int | float) or not 0 <= weight < math.inf:
            raise InputError(f"loss.{name} must be a number of at least 0, not {weight!r}")
        if name not in active_names and weight != DEFAULT_LOSS_WEIGHTS.get(name):
            unused_names.append(name)
    return unused_names
