"""Change a scenario's parameters by name."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, quoted


def changed_fields(scenario: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Turn names such as ``items`` and ``accuracy_low`` into new values of a scenario's fields."""
    if not is_dataclass(scenario):
        raise DataError("Only a scenario that is a dataclass can have its parameters varied.")
    if not isinstance(parameters, Mapping):
        raise DataError(f"Parameters must be given as a dict by name, not {quoted(parameters)}.")
    current = {
        field.name: getattr(scenario, field.name) for field in fields(scenario) if field.init
    }
    entries = {
        f"{name}_{key}": (name, key)
        for name, value in current.items()
        if isinstance(value, Mapping)
        for key in value
    }
    changes: dict[str, Any] = {}
    for parameter, value in parameters.items():
        if parameter in current:
            changes[parameter] = value
        elif parameter in entries:
            name, key = entries[parameter]
            changes[name] = {**changes.get(name, current[name]), key: value}
        else:
            raise DataError(
                f"The scenario has no parameter {quoted(parameter)}. "
                f"It has {listed([*current, *entries], 30)}."
            )
    return changes


def varied(scenario: Any, parameters: Mapping[str, Any]) -> Any:
    """Return a copy of the scenario with these parameters."""
    return replace(scenario, **changed_fields(scenario, parameters))
