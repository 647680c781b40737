"""Reading saved fits, for `predict` to work from."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.looming.models import check_model, prior_ranges
from analysis.looming.prediction import PAPER_CONDITIONS, USUAL_THRESHOLD_RADPS
from analysis.tables import read_table
from protocols.errors import UserError


@dataclass
class Basis:
    """Observers, and the study that they come from: the paper's, unless saved fits say otherwise."""

    params: list[dict[str, float]]
    conditions: pd.DataFrame = field(default_factory=PAPER_CONDITIONS.copy)
    threshold_radps: float = USUAL_THRESHOLD_RADPS
    simulated: bool = False


def read_fits(path: Path, model: str, participant: str | None) -> Basis:
    path, model = path / "looming_fits.tsv" if path.is_dir() else path, check_model(model)
    table = read_table(path, ["model"])
    chosen = np.array([name.upper() == model for name in table.texts("model")], dtype=bool)
    if participant is not None:
        chosen &= np.array(table.texts("participant")) == participant
    if not chosen.any():
        whose = f" for participant {participant}" if participant else ""
        raise UserError(f"{path} has no fit of model {model}{whose}. Check --model and --participant.")
    values = pd.DataFrame({name: table.numbers(name, infinite=True) for name in prior_ranges(model)})[chosen]
    basis = Basis(values.to_dict("records"), simulated="source" in table and "simulated" in table.texts("source"))
    if (beside := path.with_name("looming_conditions.tsv")).exists():
        conditions = read_table(beside, ["distance_m"])
        basis.conditions = pd.DataFrame({name: conditions.numbers(name) for name in PAPER_CONDITIONS})
        basis.threshold_radps = float(conditions.numbers("fixed_threshold_radps")[0])
    return basis
