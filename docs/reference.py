"""Add to the site a page for each public module, made from its docstrings."""

from types import ModuleType

from mkdocs.structure.files import File

import bayescal as bc

_PUBLIC = {name: getattr(bc, name) for name in bc.__all__}
_MODULES = [bc, *(value for value in _PUBLIC.values() if isinstance(value, ModuleType))]


def on_config(config):
    """List the pages at the end of the navigation."""
    config.nav.append({"Reference": [{m.__name__: _path(m)} for m in _MODULES]})


def on_files(files, config):
    """Make the pages."""
    for module in _MODULES:
        values = [getattr(module, name) for name in module.__all__]
        entries = [
            f"::: {value.__module__}.{value.__name__}"
            for value in values
            if not isinstance(value, ModuleType)
        ]
        content = "\n\n".join([f"# {module.__name__}", module.__doc__, *entries])
        files.append(File.generated(config, _path(module), content=content))


def _path(module):
    return f"reference/{module.__name__}.md"
