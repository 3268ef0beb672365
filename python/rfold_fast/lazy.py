"""A package's public names, imported on first use so that start-up pays only for what runs."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_attributes(namespace: dict[str, Any], homes: Mapping[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`. `homes` gives each name's submodule; a submodule names itself."""

    def attribute(name: str) -> object:
        package = namespace["__name__"]
        if name not in homes:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        home = import_module(f"{package}.{homes[name]}")
        namespace[name] = home if homes[name] == name else getattr(home, name)
        return namespace[name]

    return attribute
