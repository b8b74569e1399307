"""``bayescal risk``: compare the rules on a design given on the command line."""

import warnings
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayescal as bc
from bayescal.cli.flags import named_numbers
from bayescal.cli.terminal import Terminal
from bayescal.core.errors import DataError

if TYPE_CHECKING:
    from bayescal.inference.rules import Rule


def risk(
    raters: Annotated[
        str, typer.Option(metavar="LEVEL=N,...", help="Raters per item at each level.")
    ],
    accuracy: Annotated[
        str, typer.Option(metavar="LEVEL=P,...", help="The chance that each level answers rightly.")
    ],
    items: Annotated[int, typer.Option(metavar="N", help="The number of items.")] = 1000,
    classes: Annotated[int, typer.Option(metavar="N", help="The number of classes.")] = 2,
    trials: Annotated[int, typer.Option(metavar="N", help="The number of simulated sets.")] = 100,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed, the same result.")] = 0,
) -> None:
    """Compare the error of Bayesian and frequentist rules on a simulated crowd."""
    terminal = Terminal()
    with terminal.reporting():
        counts = named_numbers("--raters", raters, int, "low=2,high=1")
        chances = named_numbers("--accuracy", accuracy, float, "low=0.7,high=0.8")
        # Levels run from least to most accurate, in whichever order they were typed.
        counts = dict(sorted(counts.items(), key=lambda pair: chances.get(pair[0], 0)))
        scenario = bc.simulate.Crowd(items=items, raters=counts, accuracy=chances, classes=classes)
        rules: dict[str, Rule] = {
            "majority vote": bc.crowd.MajorityVote(),
            "follow expert": bc.crowd.FollowExpert(),
            "exact MLE": bc.crowd.ExactMLE(),
            "plug-in": bc.crowd.PlugIn(),
            "posterior": bc.crowd.Expertise(),
        }
        with terminal.working(f"Simulating {trials:,} sets"):
            refusals = _refusals(rules, scenario, seed)
            rules = {name: rule for name, rule in rules.items() if name not in refusals}
            table = bc.risk.compare(
                rules, scenario, trials=trials, seed=seed, oracle=True, progressbar=False
            )
        terminal.say(
            f"The share of {items:,} items answered wrongly, over {trials:,} simulated sets:\n"
        )
        terminal.table(table if table["failed"].any() else table.drop(columns="failed"), digits=4)
        terminal.say("\nRegret is the excess over the oracle, which knows the true accuracies.")
        terminal.say(*(f"Left out the {name}. {why}" for name, why in refusals.items()))


def _refusals(rules: dict[str, Any], scenario: Any, seed: int) -> dict[str, str]:
    """Return the reason of each rule that cannot serve the design."""
    labels, refusals = scenario.sample(seed=seed)[0], {}
    for name, rule in rules.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                rule.fit(labels, seed=seed)
        except DataError as error:
            refusals[name] = str(error)
    return refusals
