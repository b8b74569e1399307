"""The phrases that messages about input share."""

from collections.abc import Iterable

_LONGEST_QUOTE = 60


def option(name: str) -> str:
    """Name an option for users of both Python and the command."""
    return f"{name}= (--{name.replace('_', '-')})"


def quoted(value: object) -> str:
    """Show a user's value on one short line."""
    shown = repr(str(value)) if isinstance(value, str) else str(value)
    return shown if len(shown) <= _LONGEST_QUOTE else f"{shown[: _LONGEST_QUOTE - 4]}...{shown[-1]}"


def listed(values: Iterable[object], most: int = 8) -> str:
    """Show the first few values and count the rest."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, in the plural where needed."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
