"""Analysis of variance with participants as a random factor, at a cost that grows only in step with their number."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from stimuli.arrays import Floats

MAX_LEVELS = 100  # with more, a variable is continuous rather than a factor, and the cost would grow as their cube


def anova(values: ArrayLike, factors: Mapping[str, ArrayLike], participants: ArrayLike | None = None) -> pd.DataFrame:
    """Each term's test, from dropping it from the model with main effects and two-way interactions.

    A factor is tested against its interaction with participants (`F`), and also against the residual
    (`F_residual`), as both papers do. With one value per cell the two are the same. `values` may have a column for
    each of several measures, which are then numbered in `measure`. A factor with one level, or over MAX_LEVELS, is
    left out.
    """
    y = np.asarray(values, dtype=float).reshape(len(np.asarray(values)), -1)
    coded = {name: columns for name, levels in factors.items() if (columns := _sum_coded(levels)).size}
    terms = {"participant": np.ones((len(y), 1))} | coded
    for a, b in combinations(coded, 2):
        terms[f"{a} × {b}"] = (coded[a][:, :, None] * coded[b][:, None, :]).reshape(len(y), -1)
    ids = pd.factorize(np.zeros(len(y)) if participants is None else np.asarray(participants))[0]
    groups = np.split(np.argsort(ids, kind="stable"), np.cumsum(np.bincount(ids))[:-1])
    # Each participant's rows are reduced to a triangle with the same sums of squares and products.
    design = np.hstack([*terms.values(), y])
    triangles = [np.asarray(np.linalg.qr(design[rows], mode="r")) for rows in groups]
    ends = np.cumsum([columns.shape[1] for columns in terms.values()])
    where = {name: np.arange(end - terms[name].shape[1], end) for name, end in zip(terms, ends, strict=True)}

    def fit(own: list[str], dropped: str = "") -> tuple[Floats, int]:
        """Residual sums of squares and their degrees of freedom, when each participant has their own `own` terms."""
        shared = [i for name in terms if name not in (*own, dropped) for i in where[name]]
        mine, rank, rest = [i for name in own for i in where[name]], 0, []
        for triangle in triangles:
            left, used = _residuals(triangle[:, mine], triangle[:, [*shared, *range(ends[-1], design.shape[1])]])
            rest.append(left)
            rank += used
        left, used = _residuals(*np.hsplit(np.vstack(rest), [len(shared)]))
        return (left**2).sum(axis=0), len(y) - rank - used

    own = ["participant", *coded] if len(groups) > 1 else []
    if own and fit(own)[1] <= 0:  # one value per cell: the interactions with participants are the residual
        own = ["participant"]
    full = fit(own)
    tests = []
    for name in terms:
        error = full
        if name in own:
            pooled = fit([other for other in own if other != name])
            varying = pooled[0] - full[0], pooled[1] - full[1]
            tests.append((name if name == "participant" else f"{name} × participant", varying, full))
            error = varying if varying[1] > 0 else full
        if name != "participant":
            others = [other for other in own if other != name]
            kept, dropped = fit(others), fit(others, dropped=name)
            tests.append((name, (dropped[0] - kept[0], dropped[1] - kept[1]), error))
    return pd.concat(
        [_row(name, effect, error, full) for name, effect, error in tests] or [_row("", full, full, full)[:0]]
    )


def _sum_coded(levels: ArrayLike) -> Floats:
    codes, names = pd.factorize(np.asarray(levels), sort=True)
    if len(names) > MAX_LEVELS:
        return np.empty((len(codes), 0))
    return (codes[:, None] == np.arange(len(names) - 1)) - (codes[:, None] == len(names) - 1) * 1.0


def _residuals(design: Floats, y: Floats) -> tuple[Floats, int]:
    if not design.size:
        return y, 0
    basis, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, sizes > 1e-8]
    return y - basis @ (basis.T @ y), basis.shape[1]


def _row(
    term: str, effect: tuple[Floats, int], error: tuple[Floats, int], residual: tuple[Floats, int]
) -> pd.DataFrame:
    row = {"term": term, "measure": np.arange(len(effect[0])), "sum_of_squares": effect[0], "df": effect[1]}
    for suffix, (squares, df) in (("", error), ("_residual", residual)):
        testable = (effect[1] > 0) & (df > 0) & (squares > 1e-20)
        f = np.divide(effect[0] * df, effect[1] * squares, out=np.full(len(squares), np.nan), where=testable)
        row |= {f"df_error{suffix}": df, f"F{suffix}": f, f"p{suffix}": fdtrc(effect[1], df, np.maximum(f, 0))}
    table = pd.DataFrame(row)
    return table if len(table) > 1 else table.drop(columns="measure")
