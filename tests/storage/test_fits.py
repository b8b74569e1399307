import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayescal as bc
from bayescal.storage import container, save
from tests.storage.examples import as_groups, built_in_models, frame, small_fit, tables


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def plain(value):
    """Return nested dicts and lists, which NumPy can compare, with the type of every id."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, pd.DataFrame):
        return [plain(value.index), plain(value.columns), value.to_numpy()]
    if isinstance(value, pd.Categorical):
        return [plain(value.categories), value.codes, value.ordered]
    if isinstance(value, pd.Index):
        return [str(value.dtype), list(value.names), list(map(repr, value))]
    return list(map(plain, value)) if isinstance(value, tuple) else value


def reloaded(fit, path, **options):
    """Save and load a fit, and check that nothing changed."""
    fit.save(path)
    loaded = bc.load(path, **options)
    assert (type(loaded), loaded.seed, loaded.engine) == (type(fit), fit.seed, fit.engine)
    np.testing.assert_equal(plain(loaded.data), plain(fit.data))
    # The file also holds what a fresh fit computes on first use.
    after, before = (plain(replace(f.posterior, outputs={}, dims={})) for f in (loaded, fit))
    np.testing.assert_equal(after, before)
    for after, before in zip(tables(loaded).values(), tables(fit).values(), strict=True):
        pd.testing.assert_frame_equal(after, before, check_exact=True)
    assert loaded.idata.identical(fit.idata)
    assert repr(loaded) == repr(fit)
    return loaded


@pytest.mark.parametrize("model", built_in_models().values(), ids=built_in_models())
def test_every_model_comes_back_the_same(model, path):
    fit = small_fit(model())
    loaded = reloaded(fit, path)
    assert loaded.rule == fit.rule
    assert loaded.diagnose().explanation == fit.diagnose().explanation
    assert loaded.check_predictions().table.equals(fit.check_predictions().table)


@pytest.mark.parametrize("model", [bc.review.Offset, bc.crowd.Expertise])
@pytest.mark.parametrize(
    "ids",
    [
        list(range(10, 18)),
        [7, "7", 7.5, "007", (7,), dt.date(2027, 1, 7), "y", "x"],
        [(year, name) for year in (2026, 2027) for name in "abcd"],
        [dt.date(2027, 1, day) for day in range(1, 9)],
        pd.date_range("2027-03-25", periods=8, tz="Europe/Paris"),
        pd.CategoricalIndex(list("hgfedcba")),
    ],
    ids=["integers", "mixed", "tuples", "dates", "timestamps", "categories"],
)
def test_ids_of_any_type_come_back(model, ids, path):
    loaded = reloaded(small_fit(model(), frame(ids, ids[:4])), path)
    assert set(loaded.items.index) == set(ids)


def test_a_scale_of_words_and_the_record_of_reading_come_back(path):
    words = ["poor", "weak", "fair", "good", "great", "unused"]
    table = frame().drop(columns="expertise")
    table["score"] = [words[int(score) - 1] for score in table["score"][:-3]] + ["n/a"] * 3
    loaded = reloaded(small_fit(bc.review.Monotone(), table, scale=words, missing=["n/a"]), path)
    assert loaded.data.reading.unrated == ("h",)


def test_gold_comes_back(path):
    fit = small_fit(bc.crowd.OneCoin(), gold={"007": "no", "h": "yes", "g": "yes"})
    pd.testing.assert_frame_equal(reloaded(fit, path).held_out, fit.held_out)


def test_the_reason_for_a_model_comes_back(path):
    fit = small_fit(bc.review.Offset())
    fit.reason = "Größe."
    assert reloaded(fit, path).reason == "Größe."


def test_every_fact_of_the_run_comes_back(path):
    fit = small_fit(bc.review.Offset())
    stats = {"diverging": np.eye(2, 10, dtype=bool)}
    facts = {"divergences": 2, "engine": "nuts", "step": 3, "ci_prob": 0.5}
    stages = {"my stage": {"weights": np.arange(3.0), "a/b": np.eye(2)}}
    posterior = replace(fit.posterior, stats=stats, stages=stages, **facts)
    reloaded(fit.rule._make_fit(fit.data, posterior, 2**63 + 1), path)


def changed_priors(model):
    name, prior = next(iter(model.default_priors.items()))
    return {name: bc.Prior(prior.family, **{k: v + 1 for k, v in prior.parameters.items()})}


def test_priors_come_back_even_if_the_defaults_change(path, monkeypatch):
    priors = changed_priors(bc.review.Offset)
    assert reloaded(small_fit(bc.review.Offset(priors=priors)), path).rule.priors == priors
    small_fit(bc.review.Offset()).save(path)
    old = dict(bc.review.Offset.default_priors)
    monkeypatch.setattr(bc.review.Offset, "default_priors", old | priors)
    assert bc.load(path).rule.priors == {name: old[name] for name in priors}


def test_a_subclass_keeps_its_name_through_two_savings(path):
    @dataclass(frozen=True)
    class Mine(bc.review.Offset):
        note: object = print

    loaded = reloaded(reloaded(small_fit(Mine()), path), path)
    assert type(loaded.rule).__name__ == "Mine"
    assert not isinstance(loaded.rule, Mine)
    assert bc.load(path, model=Mine()).rule == Mine()
    for wrong in (bc.review.Offset(), Mine(priors=changed_priors(Mine)), Mine):
        with pytest.raises(bc.DataError, match="the model that was fitted"):
            bc.load(path, model=wrong)


@pytest.mark.parametrize("base", [bc.review.Offset, bc.crowd.Expertise])
def test_a_model_with_its_own_build_needs_its_code_only_for_pymc(base, path):
    class Rebuilt(base):
        def build(self, data):
            return "my model"

    fit = small_fit(base())
    loaded = reloaded(Rebuilt()._make_fit(fit.data, fit.posterior, fit.seed), path)
    with pytest.raises(bc.DataError, match=r"model=Rebuilt\("):
        _ = loaded.model
    assert bc.load(path, model=Rebuilt()).model == "my model"


@pytest.mark.slow
@pytest.mark.filterwarnings("error:.*implicitly frozen")
def test_a_users_own_pymc_model_and_prior_fitted_by_nuts_come_back(path):
    import pymc as pm

    class Extended(bc.review.Offset):
        def build(self, data):
            with super().build(data) as model:
                model.add_coord("season", ["spring", "autumn"])
                pm.Normal("trend", dims="season")
            return model

    model = Extended(priors={"noise": pm.Exponential.dist(1.0)})
    fit = small_fit(model, draws=50)
    assert reloaded(fit, path).engine == "nuts"
    whole = bc.load(path, model=model)
    assert "trend" in whole.model.named_vars
    checks = whole.check_predictions().table
    assert checks.equals(fit.check_predictions().table)
    assert np.isfinite(checks["expected"]).all()


@pytest.mark.parametrize("model", [bc.review.Robust, bc.crowd.Cautious, bc.pairwise.BradleyTerry])
def test_xarray_finds_in_the_file_what_idata_has(model, path):
    fit = small_fit(model(), frame(items=list(range(1, 9)), raters=list("wxyz")))
    fit.save(path)
    tree = xr.load_datatree(path)
    for group in fit.idata.children:
        xr.testing.assert_equal(tree[group].to_dataset(), fit.idata[group].to_dataset())
    assert tree["posterior"]["rater"].to_numpy().tolist() == list(fit.data.raters)


def test_arviz_opens_a_file_whose_ids_netcdf_cannot_hold(path):
    import arviz as az

    ids = [7, "7x", 7.5, "a\0b", (7,), dt.date(2027, 1, 7), "審査", "x"]
    fit = small_fit(bc.review.Offset(), frame(ids))
    fit.save(path)
    saved = az.from_netcdf(path)
    np.testing.assert_equal(
        saved["posterior"]["quality"].sel(item="2027-01-07").to_numpy(),
        fit.idata["posterior"]["quality"].sel(item=ids[5]).to_numpy(),
    )
    assert "harshness" in az.plot_trace(saved, var_names=["harshness"]).viz["plot"]


def test_draws_of_an_earlier_form_of_a_model_keep_their_tables_and_ask_for_a_refit(
    path, monkeypatch
):
    fit = small_fit(bc.review.Offset())
    fit.save(path)
    monkeypatch.setattr(bc.review.Offset, "revision", bc.review.Offset.revision + 1)
    loaded = reloaded(bc.load(path), path)
    assert loaded.items.equals(fit.items)
    assert loaded.raters.equals(fit.raters)
    with pytest.raises(bc.DataError, match="Fit again"):
        _ = loaded.model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"base": "subprocess.Popen"}, "no model 'subprocess.Popen'"),
        ({"base": "review.Mean"}, "no model"),
        ({"options": {"future": 1}}, "no option 'future'"),
        ({"priors": {"future": ["Normal", {}]}}, "no prior 'future'"),
        ({"priors": 3}, "damaged"),
    ],
)
def test_a_file_can_name_only_the_built_in_models(change, message, path):
    small_fit(bc.review.Offset()).save(path)
    header, groups = container.read(path)
    container.write(path, header | {"model": header["model"] | change}, as_groups(groups))
    with pytest.raises(bc.DataError, match=message):
        bc.load(path)


def test_what_cannot_be_saved_is_refused_before_anything_is_written(path):
    with pytest.raises(bc.DataError, match="Bayesian"):
        save(bc.review.Mean().fit(frame()), path)
    with pytest.raises(bc.DataError, match="cannot hold a range"):
        small_fit(bc.review.Offset(), frame(raters=[range(n) for n in range(1, 5)])).save(path)
    with pytest.raises(bc.DataError, match="does not exist"):
        small_fit(bc.review.Offset()).save(path / "fit.nc")
    assert not list(path.parent.iterdir())
