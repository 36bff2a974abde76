"""Bayesian models, compiled and fitted by MCMC. The manual is docs/guide/python.md."""

from . import _native
from ._channel import Error, ModelWarning, UntrustedWarning
from ._draft import draft
from ._fit import Fit, compare, loo, open_fit, open_groups, resume, resume_groups
from ._model import Model, calibrate, fit, fit_groups, optimize, simulate
from ._prediction import Outcome, Prediction
from ._result import CrossValidation, Groups, Result, Summary

__version__ = _native.VERSION

__all__ = [
    "CrossValidation",
    "Error",
    "Fit",
    "Groups",
    "Model",
    "ModelWarning",
    "Outcome",
    "Prediction",
    "Result",
    "Summary",
    "UntrustedWarning",
    "calibrate",
    "compare",
    "draft",
    "fit",
    "fit_groups",
    "loo",
    "open_fit",
    "open_groups",
    "optimize",
    "resume",
    "resume_groups",
    "simulate",
]
