"""The hierarchical posterior."""

import sys
import warnings

import numpy as np
import pytest
from studies import delta_study

import caudate as cd
from caudate.fitting.estimators import methods
from caudate.fitting.estimators.inference_data import arviz, check_libraries

pytest.importorskip("nutpie", reason="nutpie comes with the bayes extra")


@pytest.fixture(scope="module")
def study():
    rows = delta_study(np.linspace(0.2, 0.7, 12), np.tile([3.0, 6.0], 6), 120)
    return cd.read_trials(rows.assign(arm=rows["subject"] % 2, age=rows["subject"] ** 2))


@pytest.mark.slow
def test_nuts_and_empirical_bayes_agree(study, tmp_path):
    sampled, approximate = cd.fit("delta", study, "nuts", groups="arm", workers=1), cd.fit("delta", study, groups="arm")
    assert sampled.estimates.mixing.mixed
    assert sampled.posterior.posterior["alpha"].sizes == {"chain": 4, "draw": 1000, "subject": 12}
    assert (np.abs(sampled.group["estimate"] - approximate.group["estimate"]) < 0.6 * sampled.group["se"]).all()
    assert (
        np.abs(sampled.subjects["alpha"] - approximate.subjects["alpha"]) < 0.3 * sampled.subjects["alpha_sd"]
    ).all()
    saved = arviz().from_netcdf(str(sampled.save(tmp_path / "fit") / "posterior.nc"))
    assert list(saved.posterior["term"]) == ["arm 1 vs 0 on alpha", "arm 1 vs 0 on beta"]


@pytest.mark.slow
def test_they_agree_on_paired_correlated_and_nested_parameters(study):
    rows = study.rows.assign(cage=study.rows["subject"] // 3)
    options = {"split": {"alpha": "half"}, "nested_in": "cage", "priors": {"correlation": "lkj(2)"}, "workers": 1}
    sampled, approximate = (
        cd.fit("delta", rows, "nuts", draws=300, tune=200, **options),
        cd.fit("delta", rows, **options),
    )
    for table in ("group", "correlations", "animals"):
        exact = getattr(sampled, table)
        errors = np.abs(exact["estimate"] - getattr(approximate, table)["estimate"])
        assert (errors < 0.15 * (exact["high"] - exact["low"])).all()
    assert sampled.posterior.posterior["correlation"].sizes["pair"] == 3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_the_posterior_has_each_scored_trials_log_likelihood(study):
    rows = study.rows.sort_index(key=lambda index: index % 120, kind="stable").reset_index(drop=True)
    rows = rows.assign(choice=rows["choice"].where(rows.index != 30))
    fit = cd.fit("delta", rows, "nuts", chains=2, draws=200, tune=100, workers=1)
    pointwise, draw = fit.posterior.log_likelihood["choice"], fit.posterior.posterior.isel(chain=1, draw=7)
    replayed = cd.replay("delta", rows, {name: draw[name].to_numpy() for name in ("alpha", "beta")})
    assert list(pointwise["trial"]) == list(rows.index.drop(30))
    np.testing.assert_allclose(pointwise[1, 7], replayed["log_likelihood"].drop(30), rtol=1e-5)
    # Leaving a trial out costs less than one nat for each of the 24 parameters, and more than nothing.
    loo = arviz().loo(fit.posterior)
    assert fit.log_likelihood - 24 < (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) < fit.log_likelihood


@pytest.mark.slow
def test_short_chains_say_that_they_have_not_mixed(study):
    assert "HAVE NOT MIXED" in cd.fit("delta", study, "nuts", chains=2, draws=30, tune=30).summary()


@pytest.mark.slow
@pytest.mark.parametrize(("weak", "draws", "jumps"), [(False, 1000, False), (False, 20, True), (True, 1000, True)])
def test_the_last_step_is_for_second_modes_and_for_chains_that_have_not_mixed(weak, draws, jumps, monkeypatch):
    taken, rng = [], np.random.default_rng(1)
    monkeypatch.setattr(methods, "jump_between_modes", lambda *given: taken.append(True) or given[3])
    alpha, beta = (rng.beta(0.6, 0.9, 20), rng.gamma(2, 2.5, 20)) if weak else (np.linspace(0.2, 0.7, 12), 6.0)
    with warnings.catch_warnings(action="ignore"):
        fit = cd.fit("delta", delta_study(alpha, beta), "nuts", draws=draws, workers=1)
    assert (fit.subjects["mode_gap"] < 6).any() == weak
    assert bool(taken) == jumps


@pytest.mark.parametrize("module", ["arviz", "nutpie", "h5py", "h5netcdf"])
def test_a_missing_library_is_refused_before_the_work(module, study, monkeypatch):
    check_libraries()
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delattr("caudate.fitting.api.build_space")
    with pytest.raises(cd.InputError, match=f"{module} is not installed"):
        cd.fit("delta", study, "nuts")


def test_libraries_that_cannot_save_are_refused_before_the_work(study, monkeypatch):
    monkeypatch.setattr("h5netcdf.File", None)
    monkeypatch.delattr("caudate.fitting.api.build_space")
    with pytest.raises(cd.InputError, match="cannot save a posterior: "):
        cd.fit("delta", study, "nuts")
