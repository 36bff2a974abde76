"""Fits of generated posteriors, against exact answers. See docs/reference/performance.md."""

import os
from argparse import Namespace

import pytest

from bench.posteriors.report import markdown
from bench.posteriors.runs import for_each_posterior
from bench.posteriors.trial import Trials

pytestmark = pytest.mark.once


@pytest.mark.once
def test_ordinary_models_are_trusted_and_right(mcmcc):
    run = Namespace(first=0, count=40, families=None, jobs=min(4, len(os.sched_getaffinity(0))))
    trials = list(for_each_posterior(Trials(mcmcc.binary).run, run))
    ends = [trial.end for trial in trials]
    assert set(ends) <= {"right", "untrusted"} and ends.count("right") >= 38, markdown(trials)
