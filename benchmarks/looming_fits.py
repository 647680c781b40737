"""The looming fits beside their peers, all on one core; then whole commands. Add --large for 250 people."""

import logging
import sys
import warnings

import numpy as np
from numba import njit
from threadpoolctl import threadpool_limits

from analysis.jobs import Jobs
from analysis.looming import grid, priors, rejection
from analysis.looming.fitting import fit_models
from analysis.looming.likelihood import Likelihood
from analysis.looming.simulation import Design
from benchmarks.common import looming_study, scratch, timed, whole_command, write_looming_logs
from stimuli.kinematics import expansion_rate_radps


def pyddm_fit(trials, gains):
    """Its nearest model: a far lower bound stands in for the floor, which it lacks, and the wait is left out."""
    import pyddm
    from paranoid.settings import Settings

    Settings.set(enabled=False)
    logging.getLogger("pyddm").setLevel(logging.ERROR)
    hits = trials[trials["response_time"].between(0, 6)]
    z = np.linspace(-3, 3, gains) * (gains > 1)
    weights = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
    data = hits.assign(choice=1)[["response_time", "choice", "distance_m", "deceleration_mps2"]]
    sample = pyddm.Sample.from_pandas_dataframe(data, rt_column_name="response_time", choice_column_name="choice")

    def drift(t, gain, gain_cv, z, distance_m, deceleration_mps2):
        distance = max(distance_m - deceleration_mps2 * t * t / 2, 5)
        return gain * (1 + gain_cv * z) * expansion_rate_radps(1.85, distance, deceleration_mps2 * t)

    class Mixed(pyddm.LossFunction):
        name = "Likelihood, mixed over gains"

        def loss(self, model):
            total = 0
            for condition in self.sample.condition_combinations(["distance_m", "deceleration_mps2"]):
                densities = [model.solve(condition | {"z": each}).pdf("correct") for each in z]
                steps = np.rint(self.sample.subset(**condition).choice_upper / model.dt).astype(int)
                total -= np.log((weights @ densities)[steps] + 1e-12).sum()
            return total

    model = pyddm.gddm(
        drift=drift,
        noise="sigma",
        bound=1,
        nondecision="shift",
        mixture_coef=0.01,
        parameters={
            "gain": (50, 2000 if gains == 1 else 5000),
            "gain_cv": (0, 1) if gains > 1 else 0,
            "sigma": (0.05, 1),
            "shift": (0, 1),
        },
        conditions=["distance_m", "deceleration_mps2", "z"],
        dt=0.02,
        dx=0.01,
        T_dur=6,
    )
    np.random.seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.fit(sample, lossfunction=Mixed, verbose=False)


@njit
def paper_simulator(theta_dot, lengths, wait_steps, repeats, gain, gain_cv, sigma, non_decision_s):
    """One trial after another, each until it reaches the bound."""
    times_s = np.full((len(lengths), len(wait_steps) * repeats), np.inf)
    for a in range(len(lengths)):
        for trial in range(times_s.shape[1]):
            own, evidence = gain * (1 + gain_cv * np.random.randn()), 0.0
            for step in range(-wait_steps[trial % len(wait_steps)], lengths[a]):
                drift = own * theta_dot[a, step] * 0.02 if step >= 0 else 0.0
                evidence = max(0.0, evidence + drift + sigma * 0.02**0.5 * np.random.randn())
                if evidence >= 1:
                    times_s[a, trial] = (step + 1) * 0.02 + non_decision_s
                    break
    return times_s


def simulator_seconds(design, ranges, repeats, count):
    """For one point or draw. Binning and comparing, which ours includes, are left out in the peer's favour."""
    stimuli = design.stimuli
    points = np.column_stack(list(priors.draw(ranges, count, np.random.default_rng(0)).values()))

    def simulate(rows):
        for row in rows:
            paper_simulator(stimuli.theta_dot, stimuli.lengths, stimuli.wait_steps, repeats, *row)

    simulate(points[:1])
    return timed(simulate, points)[0] / count


def ratios():
    people, here, ranges = looming_study(25), Jobs(workers=1), priors.load_priors("AV")
    likelihoods = {trials["participant"][0]: Likelihood(trials) for trials in people}
    design = Design.of(likelihoods["000"])
    fit_models(likelihoods["024"], ["A"])
    rejection.sample_posteriors(likelihoods, {"AV": ranges}, 100, 0, here)

    def report(job, ours_s, peer_s):
        print(f"{job:40} ours {ours_s:8.3f} s   peer {peer_s:8.1f} s   ratio {peer_s / ours_s:5.0f}", flush=True)

    for model, gains, count in (("A", 1, 3), ("AV", 13, 1)):
        ours_s = np.mean(
            [timed(lambda t=trials, m=model: fit_models(Likelihood(t), [m]))[0] for trials in people[:count] * 3]
        )
        report(
            f"model {model}, 200 trials",
            ours_s,
            np.mean([timed(pyddm_fit, trials, gains)[0] for trials in people[:count]]),
        )
    report(
        "AV on the 20⁴ grid, 25 participants",
        timed(grid.search_grid, likelihoods, ranges, here)[0],
        20**4 * simulator_seconds(design, ranges, 200, 150),
    )
    ours_s = timed(rejection.sample_posteriors, likelihoods, {"AV": ranges}, 500_000, 0, here)[0]
    report("500,000 ABC draws of AV", ours_s, 500_000 * simulator_seconds(design, ranges, 10, 3000))


def commands(folder, jobs):
    for count, models in jobs:
        data = folder / str(count)
        if not data.exists():
            write_looming_logs(looming_study(count, seed=count), data)
        print(
            f"fit --models {models}, {count} participants:",
            whole_command("analyze-sessions", "fit", data, "--models", models, "--out", folder / "out"),
            flush=True,
        )


if __name__ == "__main__":
    with scratch() as place:
        if "--commands" not in sys.argv:
            with threadpool_limits(1):
                ratios()
        if "--ratios" not in sys.argv:
            larger = [(25, "T,A,AV"), (250, "T,A,AV")] * ("--large" in sys.argv)
            commands(place, [(1, "T,A,AV"), (1, "T,A,AV"), (25, "T,A,AV,AG,AL"), (25, "all"), *larger])
