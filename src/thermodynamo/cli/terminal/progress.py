"""A progress bar on standard error, shown only on a terminal and only for slow work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from thermodynamo.cli.terminal.text import printable

_SHOWN_AFTER_S = 0.5


@contextmanager
def progress_bar(label: str, *, hidden: bool = False) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share of the work that is done, from 0 to 1."""
    if hidden or not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(label), total=1, visible=False)
        yield lambda share: bar.update(
            task, completed=share, visible=(bar.tasks[0].elapsed or 0) > _SHOWN_AFTER_S
        )
