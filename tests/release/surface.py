"""What a program can lean on: public names, their parameters, and the commands' flags."""

import inspect
from types import ModuleType

import typer

import bayescal as bc
from bayescal.cli import app


def parameters(function):
    """Name each parameter, with a star before those that cannot be given by position."""
    found = inspect.signature(function).parameters.values()
    return [
        "*" * (p.kind is p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty)
        for p in found
        if p.name != "self" and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ] + ["**=" for p in found if p.kind is p.VAR_KEYWORD]


def members(name, value):
    if isinstance(value, ModuleType):
        for part in value.__all__:
            yield from members(f"{name}.{part}", getattr(value, part))
    elif isinstance(value, type):
        # Results are made by `fit`, so their constructors are not public.
        made_by_hand = hasattr(value, "fit") or hasattr(value, "sample")
        yield name, parameters(value) if made_by_hand else []
        for part in (part for part in dir(value) if not part.startswith("_")):
            member = inspect.getattr_static(value, part)
            yield f"{name}.{part}", parameters(member) if inspect.isfunction(member) else []
    else:
        yield name, parameters(value) if callable(value) else []


def surface():
    flags = {
        f"bayescal {name} {flag}": []
        for name, command in typer.main.get_command(app).commands.items()
        for parameter in command.params
        for flag in parameter.opts
        if flag.startswith("-")
    }
    return dict(members("bc", bc)) | flags
