"""SIMD vectors of 64 bytes for Numba kernels.

The operations are target-independent LLVM IR. LLVM maps one vector to one AVX-512 register, two AVX2 registers or four
NEON registers, so the results do not depend on the processor. The functions can be called only from compiled code.
"""

import logging
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic, models, register_model

VECTOR_BYTES = 64

type Lowering = tuple[Any, Callable[..., Any]]
"""The signature and the code generator of a Numba intrinsic."""
logger = logging.getLogger(__name__)


class _CompilationNotice(event.Listener):
    """Log one message when a kernel of this package is not in Numba's cache."""

    has_logged = False

    def on_start(self, compilation: Any) -> None:
        module_name = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.has_logged and module_name.startswith(str(__package__)):
            self.has_logged = True
            logger.info("Compiling the alignment kernels. This takes up to 20 seconds, once for each installation.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())


def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` with Numba at its first call, cache the machine code on disk, and release the GIL in it.

    Numba converts between Python and NumPy scalars, so a kernel's annotations document its types without binding its
    callers. Kernels pass constants as `np.int64`, for which Numba does not compile another version of the callee.
    """
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})


def _define_intrinsic(function: Callable[..., Lowering]) -> Callable[..., Any]:
    """Register `function` with Numba. Callers omit its first parameter, the typing context."""
    return intrinsic(function)


class VectorType(types.Type):
    """Represent a vector of `VECTOR_BYTES` bytes whose lanes have the Numba scalar type `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lane_count = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        lane_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(lane_type, vector_type.lane_count))


def _is_floating(vector: Any) -> bool:
    return not isinstance(vector.type.element, ir.IntType)


def _emit_intrinsic(builder: Any, name: str, return_type: Any, *vectors: Any) -> Any:
    vector_type = vectors[0].type
    function_type = ir.FunctionType(return_type, [vector.type for vector in vectors])
    full_name = f"llvm.{name}.v{vector_type.count}{vector_type.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, full_name), vectors)


def _emit_maximum(builder: Any, first: Any, second: Any) -> Any:
    compare = builder.fcmp_ordered if _is_floating(first) else builder.icmp_signed
    return builder.select(compare(">", first, second), first, second)


def _emit_subtract(builder: Any, first: Any, second: Any) -> Any:
    return builder.fsub(first, second) if _is_floating(first) else builder.sub(first, second)


def _emit_add(builder: Any, first: Any, second: Any) -> Any:
    if _is_floating(first):
        return builder.fadd(first, second)
    if first.type.element.width == 16:
        return _emit_intrinsic(builder, "sadd.sat", first.type, first, second)
    return builder.add(first, second)


def _emit_shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    """Select `lanes` of `vector`. A negative lane index selects zero."""
    indices = [lane if lane >= 0 else vector.type.count for lane in lanes]
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), mask)


def _emit_shift(builder: Any, vector: Any, distance: int) -> Any:
    return _emit_shuffle(builder, vector, [lane - distance for lane in range(vector.type.count)])


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any, lane_count: int) -> Any:
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, arguments[0])
    pointer = builder.gep(array.data, [arguments[1]])
    return builder.bitcast(pointer, ir.VectorType(context.get_data_type(array_type.dtype), lane_count).as_pointer())


@_define_intrinsic
def load_vector(_: Any, array: Any, offset: Any) -> Lowering:
    """Return the vector that starts at flat index `offset` of the C-contiguous `array`, with no bounds check."""
    vector_type = VectorType(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, signature, arguments, vector_type.lane_count), align=1)

    return vector_type(array, types.intp), generate


@_define_intrinsic
def load_widened(_: Any, array: Any, offset: Any) -> Lowering:
    """Return an int16 vector of the values from flat index `offset` of the int8 `array`, with no bounds check."""
    vector_type = VectorType(types.int16)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, arguments, vector_type.lane_count)
        return builder.sext(builder.load(pointer, align=1), context.get_value_type(vector_type))

    return vector_type(array, types.intp), generate


@_define_intrinsic
def store_vector(_: Any, array: Any, offset: Any, vector: Any) -> Lowering:
    """Write `vector` at flat index `offset` of the C-contiguous `array`, with no bounds check."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _emit_pointer(context, builder, signature, arguments, vector.lane_count)
        builder.store(arguments[2], pointer, align=1)

    return types.none(array, types.intp, VectorType(array.dtype)), generate


@_define_intrinsic
def broadcast_like(_: Any, array: Any, value: Any) -> Lowering:
    """Return a vector of the dtype of `array` with `value` in every lane."""
    vector_type = VectorType(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = ir.Constant(context.get_value_type(vector_type), None)
        lane = context.cast(builder, arguments[1], value, array.dtype)
        vector = builder.insert_element(zeros, lane, ir.IntType(32)(0))
        return _emit_shuffle(builder, vector, [0] * vector_type.lane_count)

    return vector_type(array, value), generate


@_define_intrinsic
def add_vectors(_: Any, first: Any, second: Any) -> Lowering:
    """Return `first + second` for each lane. A sum of int16 lanes saturates."""
    return first(first, first), lambda context, builder, signature, arguments: _emit_add(builder, *arguments)


@_define_intrinsic
def subtract_vectors(_: Any, first: Any, second: Any) -> Lowering:
    """Return `first - second` for each lane."""
    return first(first, first), lambda context, builder, signature, arguments: _emit_subtract(builder, *arguments)


@_define_intrinsic
def select_maximum(_: Any, first: Any, second: Any) -> Lowering:
    """Return the larger of `first` and `second` for each lane."""
    return first(first, first), lambda context, builder, signature, arguments: _emit_maximum(builder, *arguments)


@_define_intrinsic
def shift_lanes(_: Any, vector: Any) -> Lowering:
    """Move each lane of `vector` to the next lane. Lane 0 becomes zero."""
    return vector(vector), lambda context, builder, signature, arguments: _emit_shift(builder, arguments[0], 1)


@_define_intrinsic
def scan_maximum(_: Any, vector: Any, decay: Any) -> Lowering:
    """Return in each lane i the maximum of `vector[k] - (i - k) * decay` over k <= i, for non-negative inputs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, penalty = arguments
        for exponent in range(vector.lane_count.bit_length() - 1):
            shifted = _emit_shift(builder, result, 1 << exponent)
            result = _emit_maximum(builder, result, _emit_subtract(builder, shifted, penalty))
            penalty = _emit_add(builder, penalty, penalty)
        return result

    return vector(vector, vector), generate


@_define_intrinsic
def reduce_maximum(_: Any, vector: Any) -> Lowering:
    """Return the largest lane of `vector`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = "vector.reduce.fmax" if _is_floating(arguments[0]) else "vector.reduce.smax"
        return _emit_intrinsic(builder, name, arguments[0].type.element, arguments[0])

    return vector.dtype(vector), generate
