"""The model of a saved fit, as its public name, options and priors. No code is stored."""

from dataclasses import fields
from typing import Any, NoReturn

from bayescal import crowd, pairwise, review
from bayescal.core.errors import DataError
from bayescal.inference import Model, Prior
from bayescal.storage.values import decode, encode

_HOOKS = ("structure", "terms", "outputs")


def public_models() -> dict[str, type[Model]]:
    """Return the only classes that a file can name. Public names never change."""
    return {
        f"{job}.{name}": value
        for job, module in (("crowd", crowd), ("review", review), ("pairwise", pairwise))
        for name in module.__all__
        if isinstance(value := getattr(module, name), type) and issubclass(value, Model)
    }


def encode_model(model: Model) -> dict[str, Any]:
    """Describe a model by its nearest built-in class."""
    if hasattr(model, "_saved_as"):
        return model._saved_as
    names = {cls: name for name, cls in public_models().items()}
    base = next((cls for cls in type(model).__mro__ if cls in names), None)
    if base is None:
        raise DataError(
            f"Cannot save a fit of {type(model).__name__}, which extends none of bayescal's models."
        )
    options = [field.name for field in fields(base) if field.init and field.name != "priors"]
    # Defaults are stored too, so that the file keeps its meaning if a later release changes them.
    priors = {name: model._prior(name) for name in model.default_priors}
    return {
        "base": names[base],
        "subclass": None if type(model) is base else type(model).__name__,
        "overrides_build": not model._built_in,
        "overrides": list(filter(model._overrides, _HOOKS)) if model._built_in else [],
        "options": {name: encode(getattr(model, name)) for name in options},
        "priors": {
            name: [prior.family, prior.parameters] if isinstance(prior, Prior) else None
            for name, prior in priors.items()
        },
    }


def decode_model(stored: dict[str, Any]) -> Model:
    """Return the model described, or a stand-in if part of it was the user's own code."""
    base = public_models().get(stored["base"])
    if base is None:
        raise DataError(f"This release has no model {stored['base']!r}. Upgrade bayescal.")
    if unknown := stored["options"].keys() - {field.name for field in fields(base)}:
        raise DataError(f"{stored['base']} has no option {min(unknown)!r}. Upgrade bayescal.")
    if not stored["subclass"] and (unknown := stored["priors"].keys() - base.default_priors.keys()):
        raise DataError(f"{stored['base']} has no prior {min(unknown)!r}. Upgrade bayescal.")
    options = {name: decode(value) for name, value in stored["options"].items()}
    priors = {
        name: prior
        for name, parts in stored["priors"].items()
        if parts and name in base.default_priors
        if (prior := Prior(parts[0], **parts[1])) != base.default_priors[name]
    }
    coded = stored["overrides_build"] or stored["overrides"]
    whole = not coded and all(stored["priors"].values())
    cls = base if whole and not stored["subclass"] else _stand_in(base, stored, whole=whole)
    return cls(**options, priors=priors)


def check_same_model(model: Any, stored: dict[str, Any], revision: int | None) -> None:
    """Refuse a model that is plainly not the one which made the fit."""
    if not isinstance(model, Model):
        raise DataError(
            f"model= takes the model that was fitted, such as MyModel(), not {model!r}."
        )
    given = encode_model(model)
    parts = ["base", "subclass", "overrides_build", "overrides", "options"]
    for part in "options", "priors":  # a later release may have more of them
        given = given | {part: {k: v for k, v in given[part].items() if k in stored[part]}}
    for part in [*parts, "priors"] if revision == model.revision else parts:
        if given[part] != stored[part]:
            raise DataError(
                f"model= is not the model that was fitted: the file has {part} {stored[part]!r}, "
                f"but this has {given[part]!r}."
            )


def _stand_in(base: type[Model], stored: dict[str, Any], *, whole: bool) -> type[Model]:
    name = stored["subclass"] or base.__name__

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise DataError(
            f"This needs the PyMC code of {name} or of its priors, which a saved fit does not "
            f"hold. Load the file with bayescal.load(path, model={name}(...))."
        )

    members: dict[str, Any] = {
        "_saved_as": stored,
        "__reduce__": lambda _: (decode_model, (stored,)),
    }
    if not whole:
        # Without `_obstacle`, a refit would go to the fast sampler and ignore the user's code.
        members |= dict.fromkeys(["build", "fit", "_obstacle", *stored["overrides"]], refuse)
        if not stored["overrides_build"]:  # the built-in equations still give the outputs
            members["sampler"] = base.sampler
    return type(name, (base,), members | {"__module__": "saved"})
