"""Rebuild NumPy and pandas values from the `PickleStub` objects that substitute for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.utils.safe_pickle import PickleStub


def convert_stub(value: Any) -> Any:
    """Convert the stub of a NumPy scalar or array to its value, and bytes to text, also inside lists and tuples.

    Raises:
        TypeError: `value` is the stub of another type.
    """
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list | tuple):
        return [convert_stub(item) for item in value]
    if not isinstance(value, PickleStub):
        return value
    if value.origin.endswith("multiarray.scalar"):
        dtype, content = value.args
        array = _build_array(dtype, content)
        return convert_stub(array.item()) if array.size else ""
    if value.origin.endswith("multiarray._reconstruct"):
        _, shape, dtype, is_fortran, content = value.state
        return _build_array(dtype, content).reshape(shape, order="F" if is_fortran else "C")
    if value.origin.endswith("numeric._frombuffer"):
        content, dtype, shape, order = value.args[:4]
        return _build_array(dtype, bytes(content)).reshape(shape, order=order)
    raise TypeError(f"expected a number, text or array, not {value.origin}")


def get_dataframe_column(frame: PickleStub, name: str) -> NDArray[np.float32]:
    """Return the numeric column `name`, as `[row_count]`, from the stub of a DataFrame of pandas 1.3 or later."""
    blocks, (column_axis, _) = frame.state["_mgr"].args[:2]
    column_names = list(convert_stub(column_axis.args[1]["data"]))
    column_index = column_names.index(name)
    for block in blocks:
        values, placement = block.args[:2]
        if placement.origin.endswith(".slice"):
            block_columns = list(range(len(column_names))[slice(*placement.args)])
        else:
            block_columns = list(convert_stub(placement))
        if column_index in block_columns:
            return np.asarray(convert_stub(values)[block_columns.index(column_index)], dtype=np.float32)
    raise KeyError(name)


def _build_array(dtype_stub: PickleStub, content: Any) -> NDArray[Any]:
    if isinstance(content, list):
        return np.array(convert_stub(content), dtype=object)
    dtype = np.dtype(str(dtype_stub.args[0])).newbyteorder(dtype_stub.state[1])
    # Pickle protocol 2 writes empty bytes as a call, which becomes a stub.
    if not isinstance(content, bytes) or not content:
        return np.empty(0, dtype)
    # frombuffer rejects object dtypes, so no byte of the file is interpreted as a pointer.
    return np.frombuffer(content, dtype)
