"""Tabulate the exact risk of the label rules for two low raters and one expert."""

import argparse

import bayescal as bc

RULES = [bc.crowd.ExactMLE(), bc.crowd.PlugIn(), bc.crowd.Expertise()]
POINTS = [(0.70, 0.80), (0.789, 0.789), (0.60, 0.90), (0.55, 0.95), (0.90, 0.92)]


def crowd(items, low=0.7, high=0.8):
    return bc.simulate.Crowd(items, {"low": 2, "high": 1}, {"low": low, "high": high})


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def head(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    names = [type(rule).__name__ for rule in RULES]
    head("Low, high", "Items", "Oracle", *names)
    for low, high in POINTS:
        for items in 100, 1000:
            risk = bc.risk.exact(RULES, crowd(items, low, high), oracle=True)["risk"]
            row(f"{low:g}, {high:g}", f"{items:,}", *risk.map("{:.5f}".format))

    head("Items", *(f"{name}: mean / worst" for name in names))
    for items in 30, 100, 1000, 10_000:
        mean = bc.risk.bayes_risk(RULES, crowd(items))["regret"]
        regret = bc.risk.surface(RULES, crowd(items))["regret"]
        worst = regret.max(["accuracy_low", "accuracy_high"]).values
        row(f"{items:,}", *(f"{a:.4f} / {b:.3f}" for a, b in zip(mean, worst, strict=True)))


if __name__ == "__main__":
    main()
