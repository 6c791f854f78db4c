"""Load files of `torch.save` without running code from them and without importing their classes."""

import collections
import pickle
import struct
import types
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from aminoaseed.utils.errors import InputError, wrap_errors

_ZIP_MAGIC = b"PK\x03\x04"
# What the zip reader, the unpickler and torch's storage loader raise for corrupt bytes.
_CORRUPT_FILE_ERRORS = (
    pickle.UnpicklingError,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    AssertionError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


class PickleStub:
    """Substitute for any class or function that a pickle names. It records its inputs and has no other behavior.

    Attributes:
        origin: The qualified name of the substituted class or function.
        args: The positional arguments of the constructor.
        state: The argument of `__setstate__`.
    """

    origin = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *args: Any, **kwargs: Any) -> PickleStub:
        return super().__new__(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any) -> PickleStub:
        return PickleStub(*args)

    def _discard_items(self, *args: Any) -> None:
        """Accept the items with which pickle fills a subclass of dict, list or set."""

    __setitem__ = append = extend = add = _discard_items


def _encode_latin1(text: str, encoding: str) -> bytes:
    return text.encode("latin1")


def _rebuild_tensor(storage: Any, offset: int, size: tuple[int, ...], stride: tuple[int, ...], *ignored: Any) -> Any:
    return torch._utils._rebuild_tensor(storage, offset, size, stride)


def _unwrap_parameter(tensor: Any, *ignored: Any) -> Any:
    return tensor


_ALLOWED_GLOBALS: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("_codecs", "encode"): _encode_latin1,
    ("torch._utils", "_rebuild_tensor_v2"): _rebuild_tensor,
    ("torch._utils", "_rebuild_parameter"): _unwrap_parameter,
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED_GLOBALS:
            return type("PickleStub", (PickleStub,), {"origin": f"{module}.{name}"})
        function = _ALLOWED_GLOBALS[module, name]
        # Return a new wrapper each time, because a pickle can set attributes on any object that it receives.
        return lambda *args: function(*args)


def _load_restricted(file: Any, **options: Any) -> Any:
    return _RestrictedUnpickler(file, **options).load()


_RESTRICTED_PICKLE_MODULE = types.SimpleNamespace(
    __name__="restricted_pickle", Unpickler=_RestrictedUnpickler, load=_load_restricted
)


def verify_checksums(path: Path) -> None:
    """Raise ValueError if a member of the zip file at `path` fails its CRC-32, which `torch.load` does not check."""
    with zipfile.ZipFile(path) as archive:
        corrupt_member = archive.testzip()
    if corrupt_member:
        raise ValueError(f"wrong checksum for {corrupt_member}")


def load_torch_file(path: Path) -> Any:
    """Load the file at `path` on the CPU. Every object but a tensor or a built-in container becomes a `PickleStub`.

    Raises:
        InputError: The file is corrupt, was not written by `torch.save`, or is a TorchScript program.
    """
    message = "it is corrupt, or was not written by torch.save"
    with wrap_errors(path, message, *_CORRUPT_FILE_ERRORS), path.open("rb") as file:
        if file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC:
            _reject_torchscript(path)
            verify_checksums(path)
        file.seek(0)
        return torch.load(file, map_location="cpu", pickle_module=_RESTRICTED_PICKLE_MODULE, weights_only=False)


def _reject_torchscript(path: Path) -> None:
    """Raise InputError for an archive that `torch.load` would pass to `torch.jit.load`, which runs its code."""
    with zipfile.ZipFile(path) as archive:
        if any(name.lower().endswith("constants.pkl") for name in archive.namelist()):
            raise InputError("it is a TorchScript program, not a file of weights or data")
