"""The whole occlusion analysis beside a plain SciPy loop, on one core; then the whole command on every core."""

import warnings

import numpy as np
from scipy import optimize, stats
from threadpoolctl import threadpool_limits

from analysis import timing
from analysis.jobs import Jobs
from analysis.timing.estimates import CELL, SERIES, cell_table, long_form
from analysis.timing.scaling import MEASURES
from benchmarks.common import ball_study, scratch, timed, whole_command

SAMPLED = 200  # of the 100,000 resamples, and every tenth cell; the peer's time is scaled up from these


def plain_seconds(trials):
    """Only the family fits and the exponent bootstraps. Ours also fits the likelihoods and calibrates λ."""
    estimates, generator = long_form(trials), np.random.default_rng(0)
    samples = [cell.to_numpy() for _, cell in estimates[estimates["status"] == "used"].groupby(CELL)["response_s"]]

    def fit_families():
        for sample in samples[::10]:
            for family in (stats.invgauss, stats.gamma, stats.weibull_min):
                family.logpdf(sample, *family.fit(sample, floc=0))
            for family in (stats.norm, stats.exponnorm):
                family.logpdf(sample, *family.fit(sample))

    def bootstrap():
        for _, series in cell_table(estimates).groupby(SERIES):
            for x, y in MEASURES.values():
                people = [group[[x, y]].to_numpy() for _, group in series.groupby("participant")]
                for _ in range(SAMPLED):
                    points = np.vstack([people[i] for i in generator.integers(len(people), size=len(people))])
                    optimize.curve_fit(lambda t, a, n: a * t**n, *points.T, (points[:, 1].mean() / 2, 1))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return 10 * timed(fit_families)[0], 100_000 / SAMPLED * timed(bootstrap)[0]


if __name__ == "__main__":
    with scratch() as folder:
        study = ball_study(18)
        with threadpool_limits(1):
            timing.fit(ball_study(1), resamples=10, jobs=Jobs(1))
            ours_s, (families_s, bootstrap_s) = timed(timing.fit, study, jobs=Jobs(1))[0], plain_seconds(study)
        print(
            f"18 participants: ours {ours_s:.1f} s; plain {families_s:.0f} + {bootstrap_s:.0f} s; ratio "
            f"{(families_s + bootstrap_s) / ours_s:.0f}"
        )
        for count in (18, 180):
            ball_study(count).to_csv(folder / "trials.csv", index=False)
            print(
                f"fit, {count} participants, with figures:",
                whole_command("analyze-sessions", "fit", folder / "trials.csv", "--out", folder / "out"),
                flush=True,
            )
