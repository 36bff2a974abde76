"""The trials as Markdown, and whether they keep the product's promise."""

from collections.abc import Sequence
from statistics import median

import numpy as np
from scipy.special import ndtr, pdtr

from bench.posteriors.catalogue import FAMILIES
from bench.posteriors.judging import CHANCE, Z_LIMIT, Score
from bench.posteriors.trial import Trial
from bench.report import number, table

TRUSTED_SHARE = 0.98


def explained_by_chance(count: int) -> int:
    """The most wrong fits among so many that an exact sampler stays within, in 99 runs of 100."""
    most = 0
    while pdtr(most, CHANCE * count) < 0.99:
        most += 1
    return most


def family_row(name: str, trials: Sequence[Trial]) -> list[str]:
    ends = [trial.end for trial in trials]
    counts = [len(trials), sum(trial.is_trusted for trial in trials)]
    counts += [ends.count(end) for end in ("wrong", "refused", "timed out")]
    seconds = [trial.seconds for trial in trials]
    gradients = [trial.gradients for trial in trials if trial.gradients is not None]
    costs = median(seconds), max(seconds), median(gradients) if gradients else None
    return [name, *map(str, counts), *map(number, costs)]


def family_table(trials: Sequence[Trial]) -> list[str]:
    groups = {name: [trial for trial in trials if trial.family == name] for name in FAMILIES}
    rows = [family_row(name, group) for name, group in groups.items() if group]
    header = ["Family", "Fits", "Trusted", "Wrong while trusted", "Refused", "Timed out"]
    header += ["Median s", "Worst s", "Median gradients"]
    return table(header, [*rows, family_row("all", trials)])


def z_table(scores: Sequence[Score]) -> list[str]:
    limits = 2, 3, Z_LIMIT
    rows = []
    for statistic in dict.fromkeys(score.statistic for score in scores):
        # One gross miss would otherwise hide a small bias that all the fits share.
        z = np.clip([score.z for score in scores if score.statistic == statistic], -6, 6)
        shares = (f"{np.mean(abs(z) > limit):.4%}" for limit in limits)
        rows.append([statistic, f"{len(z):,}", f"{z.mean():.2f}", f"{z.std():.2f}", *shares])
    normal = ["standard normal", "", "0", "1", *(f"{2 * ndtr(-limit):.4%}" for limit in limits)]
    header = ["z of the", "Count", "Mean", "SD", *(f"Past {limit}" for limit in limits)]
    return table(header, [*rows, normal])


def conclusion(trials: Sequence[Trial]) -> tuple[bool, str]:
    trusted = sum(trial.is_trusted for trial in trials)
    wrong, allowed = sum(trial.end == "wrong" for trial in trials), explained_by_chance(trusted)
    return (
        trusted >= TRUSTED_SHARE * len(trials) and wrong <= allowed,
        f"{trusted} of {len(trials)} are trusted ({trusted / len(trials):.1%}). "
        f"{wrong} are wrong while trusted, and chance explains up to {allowed}.",
    )


def markdown(trials: Sequence[Trial]) -> str:
    lines = family_table(trials) + z_table([score for trial in trials for score in trial.scores])
    if failures := [f"- {trial}" for trial in trials if trial.end != "right"]:
        lines += [*failures, ""]
    return "\n".join([*lines, conclusion(trials)[1]])
