"""Finds the line of the user's code that made an SDK call."""

import sys
import sysconfig
from functools import lru_cache
from pathlib import Path
from types import FrameType

from thermodynamo.testing import run_options

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_OURS = Path(__file__).parents[2]


def call_site() -> str | None:
    """The innermost file and line outside Python itself and installed packages, if there is one."""
    frame: FrameType | None = sys._getframe()
    root = run_options.current.root
    while frame is not None:
        if file := _users_file(frame.f_code.co_filename, root):
            return f"{file}:{frame.f_lineno}"
        frame = frame.f_back
    return None


@lru_cache(maxsize=4096)
def _users_file(name: str, root: Path | None) -> str | None:
    path = Path(name)
    if name.startswith("<") or _LIBRARY_FOLDERS & set(path.parts):
        return None
    others = [str(_OURS), sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")]
    if any(path.is_relative_to(each) for each in others):
        return None
    root = root or Path.cwd()
    shown = path.relative_to(root) if path.is_relative_to(root) else path
    return shown.as_posix().encode(errors="replace").decode()
