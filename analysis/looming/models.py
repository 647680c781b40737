"""The nine looming models and their parameters.

With Δt = 0.02 s, E = 0 when the car appears, and ν ~ N(0, 1) at each step:

    accumulator   E ← max(0, E·(1 − Δt/leak_tau_s) + g·(θ̇ − gate)·Δt + sigma·√Δt·ν),  g = gain·(1 + gain_cv·z)
    threshold     E = θ̇/threshold + sigma·ν

The decision falls at the first step with E ≥ 1, and the response follows non_decision_s later.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from protocols.errors import UserError, suggest

STEP_S = 0.02
CONTAMINANT_SHARE = 0.01  # responses that come at a uniformly random moment of the trial

MODELS = ("T", "A", "AV", "AG", "AL", "AVG", "AVL", "AGL", "AVGL")
PARAMETERS = ("gain", "gain_cv", "sigma", "gate", "leak_tau_s", "threshold", "non_decision_s")

# Gives mean response times of 1.1 to 2.4 s, as the paper saw. These are not the authors' fitted values.
TYPICAL_AV = {"gain": 900.0, "gain_cv": 0.3, "sigma": 0.2, "non_decision_s": 0.3}


@dataclass(frozen=True)
class Params:
    """One observer. The defaults switch a mechanism off; a threshold above 0 makes it model T."""

    sigma: float
    gain: float = 0.0
    gain_cv: float = 0.0
    gate: float = 0.0
    leak_tau_s: float = math.inf
    threshold: float = 0.0
    non_decision_s: float = 0.0


def check_model(name: str) -> str:
    """The model's name as it is listed."""
    if (model := name.strip().upper()) not in MODELS:
        raise UserError(f"'{name}' is not a model. Choose from: {', '.join(MODELS)}.")
    return model


def check_models(names: str | Iterable[str]) -> list[str]:
    """Models from a list, from names with commas between, or from 'all'; simplest first."""
    if isinstance(names, str):
        names = MODELS if names.strip().lower() == "all" else names.split(",")
    chosen = {check_model(name) for name in names}
    return [model for model in MODELS if model in chosen]


def prior_ranges(model: str) -> dict[str, tuple[float, float]]:
    """The model's free parameters, with the wide ranges of Markkula et al. (2021)."""
    if model == "T":
        return {"sigma": (0.01, 1), "threshold": (0.001, 0.012), "non_decision_s": (0, 1)}
    gated = "G" in model
    ranges: dict[str, tuple[float, float] | None] = {
        "gain": (50, 100_000 if gated else 2000 if model == "A" else 5000),
        "gain_cv": (0, 3 if gated else 1) if "V" in model else None,
        "sigma": (0.01, 25 if gated else 1 if model == "A" else 2),
        "gate": (0, 0.006) if gated else None,
        "leak_tau_s": (0.1, 20) if "L" in model else None,
        "non_decision_s": (0, 1),
    }
    return {name: bounds for name, bounds in ranges.items() if bounds}


def nested_models(model: str) -> list[str]:
    """The models that have one mechanism fewer."""
    return [model.replace(letter, "") for letter in model[1:]]


def make_params(model: str, values: Mapping[str, float]) -> Params:
    """Checked parameters from a user's values. Those of other models may be there if they are switched off."""
    free = prior_ranges(check_model(model))
    off = Params(sigma=0)
    for name, value in values.items():
        if name not in PARAMETERS:
            raise UserError(f"'{name}' is not a parameter. {suggest(name, free)}")
        if name not in free:
            if value != getattr(off, name) and not math.isnan(value):
                raise UserError(f"Model {model} has no {name}. Leave it out, or choose a model that has it.")
            continue
        least = {"sigma": 0.005, "leak_tau_s": 0.05, "threshold": 1e-6}.get(name, 0)
        most = {"leak_tau_s": math.inf, "gain_cv": 10, "non_decision_s": 10}.get(name, 1e7)
        if not least <= value <= most:
            raise UserError(f"{name} is {value:g}, but must be from {least:g} to {most:g}.")
    if missing := [name for name in free if name not in values and name != "non_decision_s"]:
        raise UserError(f"Model {model} needs a value for {' and '.join(missing)}.")
    return Params(**{name: float(values[name]) for name in free if name in values})
