"""The errors that users can cause. The command line prints them without a traceback."""

from importlib.util import find_spec


class RfoldError(Exception):
    """The base of every error that is meant for the user to read."""


class InputError(RfoldError, ValueError):
    """A sequence, file or setting that cannot be used."""


class MissingExtraError(RfoldError, ImportError):
    """A feature needs an optional dependency that is not installed."""


def require_extra(module: str, extra: str, feature: str) -> None:
    """Refuse `feature` unless `module`, which the extra `extra` installs, can be imported."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f"{feature} needs the {extra} extra; install it from the rfold_fast checkout with: "
            f'pip install ".[{extra}]"'
        )
