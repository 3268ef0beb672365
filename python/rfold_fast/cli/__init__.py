"""The `rfold-fast` command."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from rfold_fast.errors import RfoldError


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # A scheduler's SIGTERM unwinds like an error, which removes unfinished outputs.
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    hook, sys.unraisablehook = sys.unraisablehook, partial(_stop_again, sys.unraisablehook)
    try:
        try:
            _run(arguments)
        finally:
            signal.signal(signal.SIGTERM, earlier)
            sys.unraisablehook = hook
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again as it exits; give that somewhere to go.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}")
    except RfoldError as error:
        _fail(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError:
        _fail("out of memory")


def _stop_again(otherwise: Callable[[Any], object], dropped: Any) -> None:
    """Python drops what a signal raises within a finaliser, and the command would run on."""
    stop = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}.get(dropped.exc_type)
    if stop is None:
        otherwise(dropped)
        return
    from threading import Timer

    timer = Timer(0.05, os.kill, (os.getpid(), stop))
    timer.daemon = True
    timer.start()


def _run(arguments: list[str]) -> None:
    if "RFOLD_FAST_ISA" in os.environ:
        _check_instruction_set()
    if arguments[:1] == ["fold"]:
        from rfold_fast.cli.fold_job import plain_job

        if (job := plain_job(arguments[1:])) is not None:
            job.run()
            sys.exit(0)
    from rfold_fast.cli.app import build_app

    build_app(arguments)(arguments, prog_name="rfold-fast", obj=arguments)


def _check_instruction_set() -> None:
    from rfold_fast import _cpu

    try:
        _cpu.active_isa()
    except ValueError as error:
        raise RfoldError(str(error)) from None


def _fail(message: str) -> None:
    print(f"rfold-fast: error: {message}", file=sys.stderr)
    sys.exit(1)
