"""Tabulate the risk of every review rule in every regime of simulated panels."""

import argparse

import bayescal as bc

RULES = ["Mean", "ZScore", "ExactMLE", "PlugIn", "Offset", "Affine", "Monotone"]
MISCALIBRATIONS = ["none", "offset", "affine", "monotone", "adversarial"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    rules = [getattr(bc.review, name)() for name in RULES]
    study = {"loss": ["ranking", "top_k"], "k": 20, "oracle": True, **vars(options)}
    print("Per cent of pairs in the wrong order / of the best 20 in 100 missed.\n")
    print(f"| Assignment | Miscalibration | Oracle | {' | '.join(RULES)} | Largest SE of regret |")
    print("|---" * (len(RULES) + 4) + "|")
    for assignment in "random", "blocks":
        for miscalibration in MISCALIBRATIONS:
            panel = bc.simulate.Panel(miscalibration=miscalibration, assignment=assignment)
            table = bc.risk.compare(rules, panel, **study)
            cells = [
                "{:.1f} / {:.0f}".format(*100 * rows["risk"])
                + (f" ({failed} failed)" if (failed := rows["failed"].max()) else "")
                for _, rows in table.groupby("rule", sort=False)
            ]
            error = "{:.1f} / {:.1f}".format(*100 * table["regret_se"].groupby("loss").max())
            print(
                f"| {assignment} | {miscalibration} | {' | '.join(cells)} | {error} |", flush=True
            )


if __name__ == "__main__":
    main()
