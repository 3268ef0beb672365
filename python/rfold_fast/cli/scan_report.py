"""What `scan` and `merge` tell the user, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Takes the bases done and to do. There is no bar unless a terminal can show it."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    columns: tuple[Any, ...] = *Progress.get_default_columns(), "{task.fields[speed]}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=None, speed="")
        began = time.monotonic()

        def show(done: int, total: int) -> None:
            nonlocal began
            if not done:
                began = time.monotonic()
            speed = f"left, {done / 1000 / (time.monotonic() - began):,.0f} kb/s" if done else ""
            bar.update(task, description=label, completed=done, total=total, speed=speed)

        yield show


def report(run: Mapping[str, Any], folder: Path) -> None:
    hits = f"{run['hits']:,} hit{'s' * (run['hits'] != 1)}"
    mirrored = f" ({run['mirrored_hits']:,} mirrored)" * (run["mirrored_hits"] > 0)
    print(f"{hits}{mirrored} in {folder / 'hits.bed'}", file=sys.stderr)
