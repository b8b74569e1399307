"""What a fit found that its user should know, worded once for Python, the command and the page."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bayescal.core.wording import quoted

_MOST_NAMED = 8


@dataclass(frozen=True)
class Finding:
    """One thing found. Ids stay out of its text, so that a page can hide or rename them.

    Attributes
    ----------
    kind : str
        A short name, such as ``"near_copies"``.
    text : str
        Its sentences, as a format string of ``{items}``, ``{raters}`` and the figures. Single
        ids are ``{raters[0]}`` and so on. Users' text, such as a class, goes among the figures.
    items, raters : tuple
        The ids that it concerns.
    figures : mapping
        Its numbers, by name.
    """

    kind: str
    text: str
    items: tuple[Hashable, ...] = ()
    raters: tuple[Hashable, ...] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.words()

    def words(
        self, item: Callable[[Any], str] = quoted, rater: Callable[[Any], str] = quoted
    ) -> str:
        """Say it, with each id as `item` or `rater` names it."""
        names = {"items": _Names(map(item, self.items)), "raters": _Names(map(rater, self.raters))}
        return self.text.format(**names, **self.figures)


class _Names(list[str]):
    def __format__(self, _: str) -> str:
        rest = f" and {len(self) - _MOST_NAMED:,} more" if len(self) > _MOST_NAMED else ""
        return ", ".join(self[:_MOST_NAMED]) + rest
