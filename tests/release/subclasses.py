"""Subclasses as the first release's manual described them. It saved their fits in saved/."""

import bayescal as bc


def labels():
    return bc.simulate.Crowd(12, {"all": 3}, {"all": 0.8}).sample(seed=0)[0]


def scores():
    return bc.simulate.Panel(8, 4).sample(seed=0)[0]


class Wary(bc.crowd.OneCoin):
    def build(self, data):
        import pymc as pm

        with super().build(data) as model:
            pm.Potential("wary", -4 * model["skill"].sum())
            pm.Deterministic("accuracy", model["skill"].mean())
        return model


class Robust(bc.review.Offset):
    def build(self, data):
        import pymc as pm

        with pm.Model(coords={"item": data.items}) as model:
            quality = pm.Normal("quality", 5.5, 2, dims="item")
            pm.StudentT("y", nu=3, mu=quality[data.item], sigma=1, observed=data.score)
        return model
