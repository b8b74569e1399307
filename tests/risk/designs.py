"""Scenarios and rules that the tests of risk share."""

import bayescal as bc


def design(items=100, low=0.7, high=0.8, lows=2, **options):
    raters, accuracy = {"low": lows, "high": 1}, {"low": low, "high": high}
    return bc.simulate.Crowd(items, raters, accuracy, **options)


def learners():
    return {"mle": bc.crowd.ExactMLE(), "plug-in": bc.crowd.PlugIn(), "bayes": bc.crowd.Expertise()}


def fixed():
    return {"vote": bc.crowd.MajorityVote(), "expert": bc.crowd.FollowExpert()}
