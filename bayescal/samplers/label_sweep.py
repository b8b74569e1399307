"""One sweep for every label model whose raters differ.

From the bottom up: items have states; a label may repeat an earlier one, or else is fresh; a fresh
label follows a row of its owner's matrix, tilted by effects on the log-odds of a right answer; a
matrix is Dirichlet about what its owner's ways imply; and ways come from a population. A model may
lack any of these layers but the first and the last two.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.samplers.blocks.dirichlet import (
    CONCENTRATION,
    LEAST,
    Layer,
    dirichlet,
    draw_rows,
    move_concentration,
    move_hierarchy,
    tables,
)
from bayescal.samplers.blocks.logistic import (
    Binomials,
    Effects,
    log_likelihood,
    move_effects,
    shift,
    width,
)
from bayescal.samplers.blocks.mixture import Classes, Items, draw_items, move_pull, move_side
from bayescal.samplers.blocks.univariate import draw_normal, slice_sampler, total, transform
from bayescal.samplers.compile import helper, kernel, lean

#: The places in `State.scalars`.
PULL, REPEAT_ODDS, SIDE_ODDS, SWEEPS = range(4)
#: A label is never less likely than this, so that a run of them leaves some state possible.
_LEAST_RESPONSE = 1e-20


class Problem(NamedTuple):
    """What no move changes. An owner is a rater, or a rater at a level; a source adds a tilt."""

    items: Items
    source: Codes  # of each cell, as is the next
    same: Floats  # the earlier labels of the item, by the same rater, that are the same
    repeats: Floats  # how many labels have 0, 1, 2... earlier ones
    owner: Codes  # of each source
    level: Codes  # of each owner
    aims: Floats  # where each way but the last lands, by way, given and class
    habit: Codes  # by owner, and perhaps class, the row of habits on which the last way lands
    shares_prior: float
    typical_prior: float
    kind_prior: Floats  # of subtypes; or with two sides, of clear and disputed items
    side_prior: Floats
    pull_prior: Floats
    repeat_prior: Floats
    skill_prior: Floats  # empty unless accuracies are logit-normal
    centred: int  # so many of the first tilts count only as far as they differ
    rounds: int


class State(NamedTuple):
    """Where a chain stands, and its room to work in."""

    classes: Classes
    response: Floats  # by cell and row
    shares: Floats
    pools: Layer
    every_pool: Floats  # the rows of `pools`, and then the shares
    kind_shares: Floats  # as in `kind_prior`
    confusion: Layer  # by owner and row; empty if each matrix is its mean
    ways: Layer
    typical: Floats
    habit: Layer
    tilts: Effects  # on the rows of each source, and then on those of `confusion`
    tilt: Floats  # by source, the factor on the odds of a right answer
    base: Floats  # by level, the log-odds of a typical rater's right answer
    offsets: Effects  # of the raters from `base`
    scalars: Floats


@lean
def _habit(problem: Problem, owner: int, k: int) -> int:
    return problem.habit[owner, min(k, problem.habit.shape[1] - 1)]


@lean
def _row(problem: Problem, now: State, given: int, column: int) -> int:
    """Return the row of a matrix for which a cell's column stands."""
    return (given + column) % now.shares.shape[1] if problem.items.coins else column


@lean
def _expected(problem: Problem, now: State, owner: int, k: int, given: int) -> float:
    aims, ways = problem.aims, now.ways.rows
    mean = ways[owner, len(aims)] * now.habit.rows[_habit(problem, owner, k), given]
    for way in range(len(aims)):
        mean += ways[owner, way] * aims[way, given, k]
    return mean


@lean
def _entry(problem: Problem, now: State, owner: int, row: int, given: int) -> float:
    if len(now.confusion.rows):
        return now.confusion.rows[owner * now.response.shape[1] + row, given]
    return _expected(problem, now, owner, row, given)


@lean
def _fill_response(problem: Problem, now: State) -> None:
    response, classes, odds = now.response, now.shares.shape[1], now.scalars[REPEAT_ODDS]
    for cell in range(len(response)):
        source, given = problem.source[cell], np.int64(problem.items.label[cell])
        owner, tilt = problem.owner[source], now.tilt[source]
        for column in range(response.shape[1]):
            row = _row(problem, now, given, column)
            chance = _entry(problem, now, owner, row, given)
            if tilt != 1:
                k = row % classes
                right = _entry(problem, now, owner, row, k)
                chance *= (tilt if k == given else 1.0) / (1 + right * (tilt - 1))
            response[cell, column] = chance + _LEAST_RESPONSE + odds * problem.same[cell]


@helper
def _move_priors(rng: np.random.Generator, problem: Problem, now: State, rate: float) -> None:
    """Move all that an item's state depends on before its labels are seen."""
    items, classes, scalars = problem.items, now.classes, now.scalars
    pools, shares, kinds = now.pools, now.shares, now.kind_shares
    for k in range(shares.shape[1]):
        shares[0, k] = problem.shares_prior + classes.by_pool[-1, k]
    move_hierarchy(rng, pools, np.zeros(len(pools.rows), np.int64), shares, rate)
    for kind in range(kinds.shape[1]):
        kinds[0, kind] = problem.kind_prior[kind]
    for kind in range(len(classes.by_kind)):
        kinds[0, min(kind, kinds.shape[1] - 1)] += classes.by_kind[kind]
    dirichlet(rng, kinds)
    every, pull = now.every_pool, scalars[PULL]
    if len(items.votes) > 1:
        pull = scalars[PULL] = move_pull(rng, items, classes, every, pull, problem.pull_prior)
    if len(items.heard) > 1:
        odds = scalars[SIDE_ODDS]
        scalars[SIDE_ODDS] = move_side(rng, items, classes, every, pull, odds, problem.side_prior)


@lean
def _fill_kinds(problem: Problem, now: State, kinds: Floats) -> None:
    """Find the share of each kind. Those of disputes mislead the two sides by turns."""
    odds = now.scalars[SIDE_ODDS]
    for kind in range(len(kinds)):
        kinds[kind] = now.kind_shares[0, min(kind, now.kind_shares.shape[1] - 1)]
        if kind and len(problem.items.heard) > 1:
            kinds[kind] *= (1.0 if kind % 2 else odds) / (1 + odds) / (len(kinds) // 2)


@slice_sampler
def _draw_repeat_step(step: float, context: tuple[Problem, State]) -> float:
    problem, now = context
    counts, old = now.classes.by_cell, now.scalars[REPEAT_ODDS]
    odds, (alpha, beta) = old * math.exp(step), problem.repeat_prior
    density = alpha * step - (alpha + beta) * math.log1p(odds)
    for earlier in range(len(problem.repeats)):
        density -= problem.repeats[earlier] * math.log1p(odds * earlier)
    for cell in range(len(counts)):
        for row in range(counts.shape[1] if problem.same[cell] else 0):
            if counts[cell, row]:
                fresh = max(now.response[cell, row] - old * problem.same[cell], _LEAST_RESPONSE)
                density += counts[cell, row] * math.log(fresh + odds * problem.same[cell])
    return density


@helper
def _move_repeats(rng: np.random.Generator, problem: Problem, now: State) -> None:
    """Move the odds of a repeat, and then leave only the fresh labels in the counts."""
    counts, old = now.classes.by_cell, now.scalars[REPEAT_ODDS]
    odds = now.scalars[REPEAT_ODDS] = old * math.exp(_draw_repeat_step(rng, 8.0, (problem, now)))
    for cell in range(len(counts)):
        for row in range(counts.shape[1] if problem.same[cell] else 0):
            fresh = now.response[cell, row] - old * problem.same[cell]
            repeated = odds * problem.same[cell]
            for _ in range(int(counts[cell, row])):
                counts[cell, row] -= rng.random() * (fresh + repeated) < repeated


@lean
def _attribute(
    rng: np.random.Generator, problem: Problem, now: State, owner: int, k: int, given: int, n: int
) -> None:
    """Draw the way in which each of n labels came about, and count them."""
    aims, ways, rest = problem.aims, now.ways, _expected(problem, now, owner, k, given)
    for way in range(len(aims)):
        aimed, taken = ways.rows[owner, way] * aims[way, given, k], n
        if aimed < rest:
            taken = 0
            for _ in range(n if aimed else 0):
                taken += rng.random() * rest < aimed
        ways.counts[owner, way] += taken
        n, rest = n - taken, rest - aimed
    ways.counts[owner, len(aims)] += n
    now.habit.counts[_habit(problem, owner, k), given] += n


@lean
def _credit(
    rng: np.random.Generator, problem: Problem, now: State, owner: int, row: int, given: int, n: int
) -> None:
    """Count n labels for a row of a matrix, or for its owner's ways if there are no matrices."""
    if len(now.confusion.rows):
        now.confusion.counts[owner * now.response.shape[1] + row, given] += n
    else:
        _attribute(rng, problem, now, owner, row, given, n)


@lean
def _credit_cells(rng: np.random.Generator, problem: Problem, now: State) -> None:
    by_cell = now.classes.by_cell
    for cell in range(len(by_cell)):
        owner, given = problem.owner[problem.source[cell]], np.int64(problem.items.label[cell])
        for column in range(by_cell.shape[1]):
            n = int(by_cell[cell, column])
            if n:
                _credit(rng, problem, now, owner, _row(problem, now, given, column), given, n)


@lean
def _tally(problem: Problem, now: State, counts: Binomials) -> None:
    """Count the right and wrong labels in each row of each source, and then the matrices' priors.

    As a function of the odds of a right answer, a row's prior is a binomial likelihood too.
    """
    (right, wrong, odds), (_, means, _, scalars) = counts, now.confusion
    by_cell, classes = now.classes.by_cell, now.shares.shape[1]
    rows, sources = by_cell.shape[1], len(now.tilt)
    for cell in range(len(by_cell)):
        given = np.int64(problem.items.label[cell])
        for column in range(rows):
            tally = right if given == _row(problem, now, given, column) % classes else wrong
            tally[problem.source[cell] * rows + column] += by_cell[cell, column]
    for source in range(sources):
        for row in range(rows):
            base = _odds(problem, now, problem.owner[source], row)
            odds[source * rows + row] = now.tilt[source] * base
    for r in range(len(means)):
        at = sources * rows + r
        right[at] = scalars[CONCENTRATION] * means[r, r % classes]
        wrong[at] = scalars[CONCENTRATION] - right[at]
        odds[at] = _odds(problem, now, r // rows, r % rows)


@lean
def _poisson(rng: np.random.Generator, mean: float) -> int:
    """Count arrivals. The mean is mostly small, and Numba's own draw is slow to compile."""
    count, left = 0, mean - rng.standard_exponential()
    while left > 0:
        count, left = count + 1, left - rng.standard_exponential()
    return count


@lean
def _untilt(rng: np.random.Generator, problem: Problem, now: State, counts: Binomials) -> None:
    """Bring the matrices and tilts to the odds in `counts`, and count the rejected draws.

    A tilted label is one that is drawn from its matrix until it is accepted. With those that were
    rejected, the layers above see plain multinomial counts.
    """
    (right, wrong, odds), matrices = counts, now.confusion.rows
    rows, classes = now.response.shape[1], now.shares.shape[1]
    for r in range(len(matrices)):
        factor = odds[len(now.tilt) * rows + r] / _odds(problem, now, r // rows, r % rows)
        scale = 1 + matrices[r, r % classes] * (factor - 1)
        for given in range(classes):
            matrices[r, given] *= (factor if given == r % classes else 1.0) / scale
    for source in range(len(now.tilt)):
        owner = problem.owner[source]
        tilt = now.tilt[source] = odds[source * rows] / _odds(problem, now, owner, 0)
        for row in range(rows):
            n, k = right[source * rows + row] + wrong[source * rows + row], row % classes
            if n > 0:
                hit = _entry(problem, now, owner, row, k)
                time = rng.standard_gamma(n) / (1 + hit * (tilt - 1)) * abs(tilt - 1)
                for given in range(classes):
                    if (given == k) == (tilt < 1):
                        rejected = _poisson(rng, time * _entry(problem, now, owner, row, given))
                        _credit(rng, problem, now, owner, row, given, rejected)


@helper
def _move_tilts(rng: np.random.Generator, problem: Problem, now: State) -> None:
    """Move the effects on the odds of a right answer: alone, and with the matrices against them."""
    size = len(now.tilt) * now.response.shape[1] + len(now.confusion.rows)
    counts = Binomials(np.zeros(size), np.zeros(size), np.zeros(size))
    _tally(problem, now, counts)
    move_effects(rng, now.tilts, counts)
    _untilt(rng, problem, now, counts)
    n = problem.centred
    if n:
        value, mean, sd = now.tilts.value[:n], now.tilts.mean[0], now.tilts.sd[0]
        transform(value, 1.0, draw_normal(rng, (n * mean - total(value)) / sd**2, n / sd**2))


@lean
def _odds(problem: Problem, now: State, owner: int, row: int) -> float:
    k, wrong = row % now.shares.shape[1], LEAST
    for given in range(now.shares.shape[1]):
        wrong += _entry(problem, now, owner, row, given) * (given != k)
    return _entry(problem, now, owner, row, k) / wrong


@slice_sampler
def _draw_base_step(
    step: float, context: tuple[Binomials, Codes, Floats, Floats, Floats, float, float, float]
) -> float:
    """Move some `bases`, whose skills above chance are beta, given counts or normal offsets."""
    counts, row, x, bases, prior, chance, pull, precision = context
    density = log_likelihood(step, counts, row, x) + step * (pull - step * precision / 2)
    for base in bases:
        accuracy = 1 / (1 + math.exp(-base - step))
        if not chance < accuracy < 1:
            return -math.inf
        density += (prior[0] - 1) * math.log(accuracy - chance) + math.log(accuracy)
        density += prior[1] * math.log1p(-accuracy)
    return density


@helper
def _move_coins(rng: np.random.Generator, problem: Problem, now: State) -> None:
    """Move logit-normal accuracies. The offsets have a line for each rater, over their owners."""
    ways, level, offsets, base = now.ways, problem.level, now.offsets, now.base
    owners, chance, prior = len(level), 1 / now.shares.shape[1], problem.skill_prior
    counts = Binomials(np.empty(owners), np.empty(owners), np.empty(owners))
    for owner in range(owners):
        counts.right[owner], counts.wrong[owner] = ways.counts[owner, 0], ways.counts[owner, 1]
        counts.odds[owner] = ways.rows[owner, 0] / ways.rows[owner, 1]
    move_effects(rng, offsets, counts)
    row, x = np.arange(owners), np.empty(owners)
    for v in range(len(base)):
        for owner in range(owners):
            x[owner] = level[owner] == v
        context = counts, row, x, base[v : v + 1], prior, chance, 0.0, 0.0
        step = _draw_base_step(rng, width(counts, row, x, 1.0), context)
        shift(step, counts, row, x)
        base[v] += step
    # The base moves again with the offsets moving against it: all levels at once, if raters
    # span them.
    linked = owners > len(offsets.value)
    for v in range(1 if linked else len(base)):
        bases, pull, precision = base[v : len(base) if linked else v + 1], 0.0, 0.0
        for rater in range(len(offsets.value)):
            if linked or level[rater] == v:
                pull += offsets.value[rater] / offsets.sd[0] ** 2
                precision += offsets.sd[0] ** -2
        context = counts, row[:0], x[:0], bases, prior, chance, pull, precision
        step = _draw_base_step(rng, 6 / math.sqrt(precision + 1), context)
        for at in range(len(bases)):
            bases[at] += step
        for rater in range(len(offsets.value)):
            offsets.value[rater] -= step * (linked or level[rater] == v)
    for owner in range(owners):
        ways.rows[owner, 1] = 1 / (1 + counts.odds[owner])
        ways.rows[owner, 0] = counts.odds[owner] * ways.rows[owner, 1]


@lean
def _pass_up(rng: np.random.Generator, problem: Problem, now: State) -> None:
    """Draw how many labels came from the means of the matrices, and in which ways."""
    _, means, counts, scalars = now.confusion
    rows, classes = now.response.shape[1], means.shape[1]
    for r in range(len(means)):
        owner, k = r // rows, r % classes
        for given in range(classes):
            if counts[r, given]:
                n = tables(rng, scalars[CONCENTRATION] * means[r, given], counts[r, given])
                _attribute(rng, problem, now, owner, k, given, n)


@lean
def _pass_down(problem: Problem, now: State) -> None:
    means = now.confusion.means
    rows, classes = now.response.shape[1], means.shape[1]
    for r in range(len(means)):
        owner, k = r // rows, r % classes
        for given in range(classes):
            means[r, given] = max(_expected(problem, now, owner, k, given), LEAST)


@helper
def _move_raters(rng: np.random.Generator, problem: Problem, now: State, rate: float) -> None:
    """Move all that lies above the matrices, with those integrated out."""
    if len(now.confusion.rows):
        move_concentration(rng, now.confusion, rate)
        now.ways.counts.fill(0.0)
        now.habit.counts.fill(0.0)
        _pass_up(rng, problem, now)
    if len(problem.skill_prior):
        _move_coins(rng, problem, now)
    else:
        now.typical.fill(problem.typical_prior)
        move_hierarchy(rng, now.ways, problem.level, now.typical, rate)
    move_concentration(rng, now.habit, rate)
    draw_rows(rng, now.habit)
    _pass_down(problem, now)


@kernel
def sweep(rng: np.random.Generator, problem: Problem, now: State, count: int, tuning: bool) -> None:
    """Make so many sweeps. Each starts and ends with the `response` filled in."""
    kinds = np.empty(len(now.classes.by_kind))
    for _ in range(count):
        now.scalars[SWEEPS] += 1
        rate = 2 / math.sqrt(now.scalars[SWEEPS] + 16) if tuning else 0.0
        _fill_kinds(problem, now, kinds)
        pools, pull = now.every_pool, now.scalars[PULL]
        draw_items(rng, problem.items, now.classes, now.response, pools, kinds, pull)
        _move_priors(rng, problem, now, rate)
        now.confusion.counts.fill(0.0)
        now.ways.counts.fill(0.0)
        now.habit.counts.fill(0.0)
        if now.scalars[SWEEPS] == 1:  # the first response was only a guess at the classes
            _fill_response(problem, now)
        if len(problem.repeats) > 1:
            _move_repeats(rng, problem, now)
        if len(now.tilts.value):
            _move_tilts(rng, problem, now)
        _credit_cells(rng, problem, now)
        for _ in range(problem.rounds if len(now.confusion.rows) else 1):
            _move_raters(rng, problem, now, rate)
        draw_rows(rng, now.confusion)
        _fill_response(problem, now)
