"""Touch each dependency once, to show that its lowest allowed version serves."""

import arviz as az
import pooch

import bayescal as bc
from bayescal.io import write_table

frame = bc.simulate.Panel(30, 6).sample(seed=0)[0].to_frame()
frame["pages"] = frame["item"] % 7
for name in "scores.csv", "scores.xlsx", "scores.parquet":
    write_table(frame, name)
    scores = bc.read_scores(name, covariates=["pages"])
    assert len(scores) == len(frame)
fit = bc.calibrate(scores, seed=0)
fit.save("fit.nc")
assert bc.load("fit.nc").items.equals(fit.items)
assert az.from_netcdf("fit.nc")["posterior"].sizes["item"] == 30
assert fit.model.free_RVs
fit.report("page.html", k=5)
assert pooch.downloaders.DEFAULT_TIMEOUT
