"""Import of modules that the user names on the command line or in a config file."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from aminoaseed.utils.errors import InputError, wrap_errors


def import_user_module(name: str) -> ModuleType:
    """Import the module `name`, also from the working directory. Never pass a name that a data file contains."""
    # `python -m` searches the working directory; the installed command must find the same modules.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if not name or name.startswith("."):
        raise InputError(f"{name!r} is not an absolute module name, such as my_components")
    with wrap_errors(name, "the module cannot be imported", ImportError):
        return import_module(name)
