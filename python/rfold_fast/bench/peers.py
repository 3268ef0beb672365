"""Other programs to time beside ours."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

from rfold_fast.errors import require_extra

Folder = Callable[[str], object]

_PEERS = {
    "RNAfold": ("RNA", "fold"),
    "RNAfold -p": ("RNA", "pf_fold"),
    "LinearFold": ("pylinearfold", "fold"),
}


def installed_peers() -> dict[str, Folder]:
    peers = {
        name: getattr(import_module(module), function)
        for name, (module, function) in _PEERS.items()
        if find_spec(module)
    }
    if not peers:
        require_extra("RNA", "vienna", "--peers")
    return peers
