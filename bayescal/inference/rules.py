"""Fitting whichever rule a user names."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.inference.model import Model

_OPTIONS = ("engine", "draws", "tune", "chains", "progressbar")


def fit_rule(
    model: Any,
    names: Mapping[str, Callable[[], Any]],
    data: Any,
    seed: Seed,
    options: dict[str, Any],
) -> Any:
    """Fit a rule, or the one that `names` lists under a name, in any case and punctuation."""
    rule = _named(model, names) if isinstance(model, str) else model
    if isinstance(rule, type) or not hasattr(rule, "fit"):
        example = f"{next(iter(names.values())).__name__}()"
        raise DataError(f"model must be a name, or a rule such as {example}, not {model!r}.")
    if unknown := [f"{name}=" for name in options if name not in _OPTIONS]:
        reader = f"read_{type(data).__name__.lower()}"
        raise DataError(
            f"Cannot fit with {', '.join(unknown)}. Options for reading go to bayescal.{reader}, "
            f"and a model's own go to its class. A fit takes {', '.join(_OPTIONS)}."
        )
    if isinstance(rule, Model):
        return rule.fit(data, seed=seed, **options)
    given = [name for name, value in options.items() if value not in (None, "auto")]
    if needless := [f"{name}=" for name in given if name != "progressbar"]:
        raise DataError(f"{type(rule).__name__} does not sample, so drop {', '.join(needless)}.")
    return rule.fit(data, seed=seed)


def _named(model: str, names: Mapping[str, Callable[[], Any]]) -> Any:
    for name, rule in names.items():
        if name.replace("-", "") == re.sub("[-_ ]", "", model.lower()):
            return rule()
    raise DataError(f"There is no model named {model!r}. Choose from: {', '.join(names)}.")
