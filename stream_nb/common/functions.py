"""Functions of the user's own, which their configuration names as "module:function"."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from stream_nb.common.errors import StreamNBError

FunctionName = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")]
_folders: list[str] = []


def look_in(folder: Path) -> None:
    """Let `load_function` find modules in this folder, as well as installed ones."""
    if (path := str(folder.resolve())) not in _folders:
        _folders.insert(0, path)


def load_function(name: str, setting: str) -> Callable[..., Any]:
    """Import a function. That runs code, so `name` must come from settings, never stored data."""
    sys.path[:0] = [folder for folder in _folders if folder not in sys.path]
    try:
        function = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise StreamNBError(
            f"Cannot load {setting} {name!r}: {type(error).__name__}: {error}. Its module must be "
            "installed, or lie beside the configuration file."
        ) from None
    if not callable(function):
        raise StreamNBError(f"{setting} {name!r} is not a function.")
    loaded: Callable[..., Any] = function
    return loaded
