"""Regional `torch.compile`: each marked function compiles once, for all batch sizes and all blocks that share it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, cast

import torch
from torch import Tensor

_active_backend: ContextVar[Any] = ContextVar("compilation_backend", default=None)


@contextmanager
def enable_compilation(enabled: bool = True, backend: Any = "inductor") -> Iterator[None]:
    """Run the functions that are marked `compilable` through `torch.compile` inside this context.

    A function that cannot be compiled, for example because Triton is missing, logs a warning and runs eagerly.

    Args:
        enabled: If false, the functions run eagerly.
        backend: The `backend` argument of `torch.compile`.
    """
    if not enabled:
        yield
        return
    from torch._dynamo import config as dynamo_config
    from torch._functorch import config as autograd_config

    token = _active_backend.set(backend)
    try:
        # By default the backward pass is traced under autocast, which would round gradients of coordinates.
        with autograd_config.patch(backward_pass_autocast="off"), dynamo_config.patch(suppress_errors=True):
            yield
    finally:
        _active_backend.reset(token)


def compilable[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function or method as a region that `enable_compilation` compiles.

    The first axis of each positional tensor is dynamic, also inside a tuple. Tensors that are passed by keyword
    have static shapes. A region must not loop over chains or chunks.

    Args:
        function: The region.

    Returns:
        A function with the same signature and results.
    """

    @wraps(function)
    def call_region(*arguments: Any, **static_arguments: Any) -> Any:
        if torch.compiler.is_compiling() or _active_backend.get() is None:
            return function(*arguments, **static_arguments)
        _mark_first_axis_dynamic(arguments)
        compiled = _compile_region(function, _active_backend.get())
        return compiled(*arguments, **static_arguments)

    return cast(Function, call_region)


@cache
def _compile_region(function: Callable[..., Any], backend: Any) -> Callable[..., Any]:
    return torch.compile(function, backend=backend)


def _mark_first_axis_dynamic(value: object) -> None:
    if isinstance(value, Tensor) and value.ndim > 0:
        torch._dynamo.maybe_mark_dynamic(value, 0)
    elif isinstance(value, tuple | list):
        for item in value:
            _mark_first_axis_dynamic(item)
