"""The kinds of item in the `Cautious` model: clear, unclear, or disputed between two sides."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayescal.core.types import Codes, Floats

#: The chance that a label of an unclear item is a blind guess.
SWAY = 0.85
#: Three yes-or-no chances decide an item's kind. A disputed item is never unclear, and only in a
#: dispute is it asked whether the camp is the side that is misled.
FORKS = ("unclear", "disputed", "camp_misled")


@dataclass(frozen=True)
class Kinds:
    """The hidden states of an item, which are numbered ``kind * classes + class``.

    In a dispute one side, the camp or all the other raters, answers as if the item were of some
    other class. There is a kind for each side and each such class.
    """

    n_classes: int
    has_unclear: bool
    has_disputes: bool

    @cached_property
    def _table(self) -> Codes:
        """For each state: whether it is unclear, and how far the others and the camp are misled."""
        shifts = range(1, self.n_classes) if self.has_disputes else ()
        kinds = [(0, 0, 0), *[(1, 0, 0)] * self.has_unclear]
        kinds += [kind for shift in shifts for kind in ((0, shift, 0), (0, 0, shift))]
        return np.repeat(kinds, self.n_classes, axis=0)

    @cached_property
    def classes(self) -> Codes:
        """The class of each state."""
        return np.arange(len(self._table)) % self.n_classes

    @cached_property
    def heard(self) -> Codes:
        """The class that a rater responds to in each state: outside the camp, and in it."""
        return (self.classes + self._table[:, 1:].T) % self.n_classes

    @cached_property
    def twins(self) -> Codes:
        """For each state, the one that raters respond to alike but in which the other side errs."""
        others, camp = self.heard
        twin = (others[:, None] == others) & (camp[:, None] == camp) & (others != camp)
        np.fill_diagonal(twin, val=False)
        return np.where(twin.any(axis=1), twin.argmax(axis=1), np.arange(len(twin)))

    @cached_property
    def sway(self) -> Floats:
        """The chance, in each state, that a label is a blind guess."""
        return SWAY * self._table[:, 0].astype(float)

    @cached_property
    def branches(self) -> Floats:
        """By state, fork and answer (yes, no): the state's part of that branch, or 0 if off it."""
        unclear, others, camp = self._table.T > 0
        disputed, part = others | camp, 1 / (self.n_classes - 1)
        forks = [
            [unclear, ~unclear & ~disputed],
            [disputed, ~disputed],
            [camp * part, others * part],
        ]
        return np.ascontiguousarray(np.array(forks, dtype=float).transpose(2, 0, 1))

    def weights(self, shares: Any, forks: Any) -> Any:
        """Return each state's probability, given arrays or tensors of class shares and `FORKS`."""
        weights = shares[..., self.classes]
        for fork, (yes, no) in enumerate(self.branches.transpose(1, 2, 0)):
            weights = weights * (yes * forks[fork] + no * (1 - forks[fork]) + (yes + no == 0))
        return weights

    def response(self, confusion: Any, in_camp: Any) -> Any:
        """Return each source's response in each state, given an array or tensor of matrices."""
        rows = confusion[np.arange(len(in_camp))[:, None], self.heard[in_camp.astype(int)]]
        return (1 - self.sway[:, None]) * rows + self.sway[:, None] / self.n_classes
