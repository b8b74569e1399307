"""``bayescal demo``: both jobs on simulated files, scored against the known truth."""

import shlex
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import bayescal as bc
from bayescal.cli.summaries import summarize_labels, summarize_scores
from bayescal.cli.terminal import Terminal

_ACCEPT = 40


def demo(
    folder: Annotated[
        Path, typer.Option(metavar="PATH", help="Where to write the sample files.")
    ] = Path("bayescal-demo"),
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed, other data.")] = 0,
) -> None:
    """Simulate a crowd and a review panel, run both jobs, and compare with the truth."""
    terminal = Terminal()
    with terminal.reporting():
        folder.mkdir(parents=True, exist_ok=True)
        labels, scores = folder / "simulated-labels.csv", folder / "simulated-scores.csv"
        _run_crowd(terminal, labels, seed)
        _run_panel(terminal, scores, seed)
        terminal.heading("Run them yourself")
        terminal.say(
            f"  bayescal aggregate {shlex.quote(str(labels))} --out answers.csv",
            f"  bayescal calibrate {shlex.quote(str(scores))} --accept {_ACCEPT} --out best.csv",
        )


def _run_crowd(terminal: Terminal, path: Path, seed: int) -> None:
    terminal.heading("1. Which animal is in each picture? A simulated crowd answers.")
    crowd = bc.simulate.Crowd(
        items=1000,
        raters={"low": 4, "high": 1},
        accuracy={"low": 0.62, "high": 0.85},
        classes=["cat", "dog", "fox"],
        pool={"low": 40, "high": 8},
        spread={"low": 0.15, "high": 0.05},
    )
    truth = _write_sample(crowd, path, seed).labels.rename(index=str)
    with terminal.working(f"Fitting {path}"):
        fit = bc.aggregate(path, seed=seed)
    summarize_labels(terminal, fit)
    wrong = fit.items[["label", "vote"]].ne(truth, axis=0).mean()
    terminal.heading("Against the truth")
    terminal.say(f"Wrong answers: {wrong['label']:.1%}, and {wrong['vote']:.1%} by the plain vote.")


def _run_panel(terminal: Terminal, path: Path, seed: int) -> None:
    terminal.heading(f"2. Which {_ACCEPT} proposals are best? A simulated panel scores them.")
    panel = bc.simulate.Panel(items=200, raters=40, noise={"low": 0.7, "high": 0.35})
    truth = _write_sample(panel, path, seed).quality.rename(index=str)
    with terminal.working(f"Fitting {path}"):
        fit = bc.calibrate(path, seed=seed)
    with warnings.catch_warnings(action="ignore", category=bc.ResultWarning):
        selection = fit.select(_ACCEPT)  # the summary names any close call
    summarize_scores(terminal, fit, selection)
    error = fit.items[["quality", "raw_mean"]].sub(truth, axis=0).pow(2).mean() ** 0.5
    best = truth.nlargest(_ACCEPT).index
    # The raw mean ties at the cut; its p_top gives each tied item its fair share of a place.
    raw = bc.review.Mean().fit(fit.data, seed=seed).lottery(_ACCEPT, seed)["p_top"]
    terminal.heading("Against the truth")
    terminal.say(
        f"Root mean square error: {error['quality']:.2f} points, and {error['raw_mean']:.2f} "
        "by the raw mean.",
        f"Found {selection['selected'][best].sum()} of the truly best {_ACCEPT}, and "
        f"{raw[best].sum():.3g} by the raw mean.",
    )


def _write_sample(scenario: Any, path: Path, seed: int) -> Any:
    """Write one simulated set as a user's file would be, and return its truth."""
    from bayescal.io import write_table

    ratings, truth = scenario.sample(seed=seed)
    write_table(ratings.to_frame(), path)
    return truth
