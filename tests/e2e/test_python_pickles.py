"""Fits, predictions and results survive pickling, and so can pass between processes."""

import copy
import gc
import multiprocessing
import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.once

MODEL = """
data { factor g; column real y; } priors { a[g] ~ normal(0, 1); }
likelihood { y ~ normal(a[g], 1); }
"""
ROWS = pd.DataFrame({"g": list("abab") * 5, "y": np.sin(np.arange(20))})


def again(value):
    return pickle.loads(pickle.dumps(value))


def test_a_fit_comes_back_whole(package):
    fit = package.fit(MODEL, ROWS, seed=1, interval=0.5)
    restored = again(again(fit))
    assert np.array_equal(restored["a"], fit["a"]) and restored.labels("a") == [["a", "b"]]
    assert restored.summary()["variables"] == fit.summary()["variables"]
    assert restored.loo()["fits"][0]["elpd"] == fit.loo()["fits"][0]["elpd"]
    assert "folder" not in fit.summary(all_rows=True)
    for force in False, True:
        assert restored.save("m.fit", force=force) == "m.fit"
    with pytest.raises(package.Error, match="m.fit"):
        restored.save("m.fit")
    assert np.array_equal(package.open_fit("m.fit")["a"], fit["a"])
    assert np.array_equal(
        package.open_fit("m.fit").predict(seed=2)["y"].draws, fit.predict(seed=2)["y"].draws
    )


def test_a_prediction_comes_back_with_its_draws(package, tmp_path):
    fit = package.fit(MODEL, ROWS, seed=1)
    ROWS[:3].to_csv("new.csv", index=False)
    for data in None, ROWS[:3], "new.csv":
        prediction = fit.predict(data)
        held = pickle.dumps((prediction, prediction["y"]))
        whole, outcome = pickle.loads(held)
        assert np.array_equal(whole["y"].draws, prediction["y"].draws)
        assert np.array_equal(outcome.upper, prediction["y"].upper)
        whole.save("a.csv", force=True)
        prediction.save("b.csv", force=True)
        assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


def test_results_come_back(package):
    fit = package.fit(MODEL, ROWS, seed=1)
    groups = package.fit_groups(MODEL, ROWS.assign(h=[0, 0, 1, 1] * 5), by="h", seed=1)
    for result in fit.summary(), fit.loo(), package.optimize(MODEL, ROWS), groups:
        for restored in again(result), copy.deepcopy(result):
            assert type(restored) is type(result) and repr(restored) == repr(result)
            assert list(restored) == list(result)


def test_a_fit_whose_folder_has_changed_is_not_pickled_as_another(package):
    package.fit(MODEL, ROWS, seed=1, out="m.fit")
    opened = package.open_fit("m.fit")
    assert np.array_equal(again(opened)["a"], opened["a"])
    package.fit(MODEL, ROWS, seed=2, out="m.fit", force=True)
    with pytest.raises(package.Error, match="has since changed"):
        pickle.dumps(opened)
    with pytest.raises(package.Error, match="has changed"):
        opened.save("other.fit")


def test_a_restored_fit_leaves_no_files(package, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    restored = again(package.fit(MODEL, ROWS, seed=1))
    (folder,) = (tmp_path / "temporary").iterdir()
    assert folder.stat().st_mode & 0o077 == 0
    del restored
    gc.collect()
    assert not folder.exists()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes_returns_fits(package, method):
    want = package.fit(MODEL, ROWS, seed=3)
    with multiprocessing.get_context(method).Pool(2) as pool:
        fit = pool.apply(package.fit, (MODEL, ROWS), {"seed": 3})
        score = pool.apply(package.loo, (fit,))
    assert np.array_equal(fit["a"], want["a"])
    assert score["fits"][0]["elpd"] == want.loo()["fits"][0]["elpd"]
