"""Figure 3 of Markkula et al. (2021), and the figures by which to check it."""

from collections.abc import Mapping
from typing import Any

import mne
import numpy as np
import pandas as pd

from analysis.drawing import GREY, Figure, colour, new_figure
from analysis.eeg.pooling import DIRECTIONS, Sessions
from analysis.eeg.settings import EegSettings
from analysis.looming.figures import condition_label, draw_delta_aic, draw_vincentized
from analysis.looming.likelihood import APPROACH_COLUMNS
from analysis.looming.rejection import EPSILONS_S
from stimuli.arrays import Floats

Tables = Mapping[str, pd.DataFrame]

_FROM_RESPONSE = "Time from response (s)"
_HEAD = 2.0  # the outline lies this many radians from the vertex, just outside the lowest electrodes


def figure3(tables: Tables, settings: EegSettings) -> Figure:
    figure, (maps, stimulus, unused, response, plain, evidence, spread, cdfs, aic) = new_figure(3, 3, row_height=2.15)
    grid = maps.get_gridspec()
    for panel in (maps, stimulus, unused):
        panel.remove()
    top = grid[0, :].subgridspec(1, 2, width_ratios=[1.15, 1])
    maps, stimulus = figure.add_subplot(top[0]), figure.add_subplot(top[1])
    count = int(tables["eeg_participants"]["included"].sum())
    _draw_maps(maps, tables["eeg_maps"])
    maps.set_title(f"A  Scalp potentials about the response (n = {count})")

    erps, tests = tables["eeg_erps"], tables["eeg_erp_anova"]
    _draw_conditions(stimulus, erps[erps["signal"] == "stimulus"], "erp_uv", linewidth=0.7)
    stimulus.set(title="B  Stimulus-locked", xlabel="Time from looming onset (s)", ylabel="ERP (µV)")
    stimulus.set_xlim(settings.epochs.stimulus_s[0], min(settings.epochs.stimulus_s[1], 4))
    _add_legend(stimulus, "outside lower center")
    plain.sharey(response)
    for panel, name, title in (
        (response, "response", "C  Response-locked"),
        (plain, "plain", "D  No high-pass or ICA"),
    ):
        _draw_conditions(panel, erps[erps["signal"] == name], "erp_uv", linewidth=0.9)
        dots_s = tests["time_s"][(tests["signal"] == name) & tests["significant"]]
        along_bottom = {"transform": panel.get_xaxis_transform(), "clip_on": False, "in_layout": False}
        panel.plot(dots_s, np.full(len(dots_s), 0.03), "k.", markersize=2.5, **along_bottom)
        panel.set(title=title, xlabel=_FROM_RESPONSE, ylabel="ERP (µV)")
        panel.margins(y=0.1)
    _draw_evidence(evidence, tables, "evidence", f"E  Model {settings.evidence.model}", "Evidence")

    if "eeg_onset_conditions" in tables:
        _draw_onsets(spread, tables)
    else:
        _leave_empty(spread, "No participant has\na reliable CPP onset")
    spread.set_title(f"F  CPP onsets (n = {int((tables['eeg_participants']['onsets'] > 0).sum())})")
    if (curves := tables.get("eeg_onset_vincentized")) is not None:
        model = "AV" if "AV" in settings.onsets.models else settings.onsets.models[-1]
        draw_vincentized(cdfs, curves, model, "CPP onset from looming onset (s)")
        cdfs.set(title=f"G  Onsets (dots), model {model}", xlim=(0, 1.1 * curves["response_time_s"].max()))
    else:
        _leave_empty(cdfs, "No onsets were fitted", "G  Onsets and model")
    if "eeg_onset_comparison" in tables:
        aic.remove()
        each, summed = (figure.add_subplot(spec) for spec in grid[2, 2].subgridspec(2, 1))
        _draw_comparison(each, summed, tables)
    else:
        _leave_empty(aic, "No models were compared", "H  Fits to onsets")
    return figure


def _add_legend(panel: Any, place: str) -> None:
    """Of this panel's lines, outside all the panels."""
    lines, labels = panel.get_legend_handles_labels()
    for line in panel.figure.legend(lines, labels, loc=place, ncols=min(4, len(lines)), fontsize=7).get_lines():
        line.set_linewidth(1.8)


def _leave_empty(panel: Any, why: str, title: str = "") -> None:
    panel.text(0.5, 0.5, why, ha="center", va="center", color=GREY, transform=panel.transAxes)
    panel.set(title=title, xticks=[], yticks=[])


def _draw_conditions(panel: Any, table: pd.DataFrame, column: str, **style: Any) -> None:
    panel.axhline(0, color=GREY, linewidth=0.5)
    panel.axvline(0, color=GREY, linewidth=0.5)
    for i, (condition, rows) in enumerate(table.groupby(APPROACH_COLUMNS)):
        panel.plot(rows["time_s"], rows[column], color=colour(i), label=condition_label(*condition), **style)
    panel.margins(x=0)


def _draw_evidence(panel: Any, tables: Tables, column: str, title: str, ylabel: str) -> None:
    table = tables["eeg_evidence"]
    _draw_conditions(panel, table[table["time_s"] <= 0], column)
    if column == "evidence":
        panel.axhline(1, color="k", linestyle=":", linewidth=0.8)
    panel.set(title=title, xlabel=_FROM_RESPONSE, ylabel=ylabel, ylim=(0, None))


def _draw_head(panel: Any, directions: Floats, values: Floats, limit: float, **options: Any) -> Any:
    polar, azimuth = np.arccos(np.clip(directions[:, 2], -1, 1)), np.arctan2(directions[:, 1], directions[:, 0])
    places = 0.1 / max(_HEAD, polar.max()) * polar[:, None] * np.column_stack([np.cos(azimuth), np.sin(azimuth)])
    shared = {"cmap": "RdBu_r", "sensors": False, "sphere": 0.1, "show": False, "contours": 0}
    return mne.viz.plot_topomap(values, places, axes=panel, vlim=(-limit, limit), **shared | options)[0]


def _draw_maps(panel: Any, maps: pd.DataFrame) -> None:
    if maps["channel"].nunique() < 4:
        _leave_empty(panel, "The caps have too few channels in common")
        return
    panel.set_axis_off()
    moments, limit_uv = maps.groupby("time_s"), maps["potential_uv"].abs().max()
    width = 0.9 / len(moments)
    marks = {"marker": "o", "markerfacecolor": "k", "markeredgewidth": 0, "markersize": 2}
    for i, (time_s, rows) in enumerate(moments):
        head = panel.inset_axes([i * width, -0.2, width, 1])
        values_uv, mask = rows["potential_uv"].to_numpy(), rows["is_cpp"].to_numpy(bool)
        image = _draw_head(head, rows[DIRECTIONS].to_numpy(), values_uv, limit_uv, mask=mask, mask_params=marks)
        head.set_title(f"{time_s:g} s".replace("-", "−"), loc="center", fontsize=8)
    panel.figure.colorbar(image, cax=panel.inset_axes([0.92, 0, 0.02, 0.6])).ax.set_title("µV", fontsize=7)


def _draw_onsets(panel: Any, tables: Tables) -> None:
    used, means_s = tables["eeg_onsets"].query("used"), tables["eeg_onset_conditions"]["relative_onset_s"]
    generator, conditions = np.random.default_rng(0), tables["eeg_erps"][APPROACH_COLUMNS].drop_duplicates()
    numbers = {row: i for i, row in enumerate(sorted(conditions.itertuples(index=False, name=None)))}
    for (condition, rows), mean_s in zip(used.groupby(APPROACH_COLUMNS), means_s, strict=True):
        i = numbers[condition]
        heights = i + generator.uniform(-0.28, 0.28, len(rows))
        panel.plot(rows["relative_onset_s"], heights, "o", color=colour(i), alpha=0.55, markersize=3, markeredgewidth=0)
        panel.plot(mean_s, i, "k|", markersize=13, markeredgewidth=1.5)
    if (effect := tables.get("eeg_onset_effect")) is not None and len(effect):
        largest_s, upper_s = effect.iloc[0][["largest_difference_s", "upper_limit_s"]]
        for length_s, shade in ((upper_s, "#bbbbbb"), (largest_s, "k")):
            panel.hlines(len(numbers), means_s.min(), means_s.min() + length_s, color=shade, linewidth=3)
        text = f"Largest difference {1000 * largest_s:.0f} ms,\nupper limit {1000 * upper_s:.0f} ms"
        panel.text(0.03, 0.02, text, transform=panel.transAxes, fontsize=6.5, va="bottom")
    panel.set(xlabel="CPP onset from response (s)", yticks=[], ylim=(len(numbers) + 1.2, -0.6))
    panel.set_xlim(min(-0.6, used["relative_onset_s"].min() - 0.03), 0)
    panel.spines["left"].set_visible(False)


def _draw_comparison(each: Any, summed: Any, tables: Tables) -> None:
    draw_delta_aic(each, tables["eeg_onset_delta_aic"])
    each.set(title="H  Fits to onsets", xticklabels=[])
    each.margins(y=0.15)
    sums = tables["eeg_onset_comparison"]
    summed.bar(range(len(sums)), sums["sum_delta_aic"], 0.5, color=colour(5))
    summed.vlines(range(len(sums)), sums["sum_low"], sums["sum_high"], color="k")
    summed.axhline(0, color=GREY, linewidth=0.7)
    summed.set_xticks(range(len(sums)), sums["comparison"])
    summed.set(ylabel="Sum", xlim=each.get_xlim())


def models(tables: Tables, settings: EegSettings) -> Figure:
    figure, (first, second, joint) = new_figure(1, 3)
    _draw_evidence(first, tables, "evidence", f"A  First stage: model {settings.evidence.model}", "Evidence")
    _draw_evidence(second, tables, "second_stage_s", "B  Second stage", "Summed input (s)")
    second.legend(loc="upper left")
    if (fits := tables.get("eeg_joint_abc")) is None:
        _leave_empty(joint, "Not run", "C  Joint ABC")
        return figure
    for i, (model, own) in enumerate(fits.groupby("model")):
        for target, rows in own.groupby("fitted_to"):
            style, label = ("o-", "with ERP") if "ERP" in target else ("o:", "RTs alone")
            joint.plot(
                EPSILONS_S, rows.filter(like="kept_").median(), style, color=colour(4 + i), label=f"{model}, {label}"
            )
    joint.set_yscale("symlog", linthresh=1, linscale=0.3)
    joint.yaxis.set_major_formatter("{x:g}")
    joint.set(title="C  Joint ABC", xlabel="ε (s)", ylabel="Draws kept (median participant)", ylim=(-0.3, None))
    _add_legend(joint, "outside lower right")
    return figure


def participants(erps: pd.DataFrame, accounts: pd.DataFrame) -> Figure:
    table = erps.stack().rename("erp_uv").reset_index()
    people, known = table.groupby("participant"), accounts.set_index("participant")
    columns = min(4, len(people))
    figure, axes = new_figure(
        -(-len(people) // columns), columns, 2.3 if columns < 3 else 1.5, sharex=True, sharey=True
    )
    for (name, rows), panel in zip(people, axes, strict=False):
        _draw_conditions(panel, rows, "erp_uv", linewidth=0.7)
        panel.set_title(f"{name}: d = {known['cohens_d'][name]:.2f}" + ("" if known["onsets"][name] else ", no onsets"))
    for panel in axes[len(people) :]:
        panel.remove()
    for panel in axes[len(people) - columns : len(people)]:
        panel.tick_params(labelbottom=True)
        panel.set_xlabel(_FROM_RESPONSE)
    _add_legend(axes[0], "outside lower center")
    figure.supylabel("ERP (µV)", fontsize=8)
    return figure


def sensitivity(table: pd.DataFrame) -> Figure:
    varied = table.dropna(subset="value").groupby("setting", sort=False)
    figure, axes = new_figure(3, len(varied), row_height=1.3, sharex="col", sharey="row")
    measures = (
        ("relative_onset_s", 1000, "Mean onset (ms)"),
        ("largest_difference_s", 1000, "Largest\ndifference (ms)"),
        ("participants", 1, "Participants"),
    )
    for (name, rows), panels in zip(varied, axes.reshape(3, -1).T, strict=True):
        for (column, scale, _), panel in zip(measures, panels, strict=True):
            panel.plot(rows["value"], scale * rows[column], "o-", color=colour(0))
            panel.plot(rows["value"][rows["chosen"]], scale * rows[column][rows["chosen"]], "ko", markersize=5)
        panels[-1].set_xlabel(name)
    for (_, _, label), panel in zip(measures, axes[:: len(varied)], strict=True):
        panel.set_ylabel(label)
    axes[len(varied)].set_ylim(bottom=0)
    axes[-1].set_ylim(0, 1.15 * table["participants"].max())
    axes[-1].locator_params("y", integer=True, nbins=4)
    return figure


def components(sessions: Sessions) -> Figure:
    """Each session's components that are most like an EOG."""
    shown = {key: step for key, step in sessions.items() if step.get("correlations")}
    each = max(len(step["correlations"]) for step in shown.values())
    across = 2 if len(shown) > 1 and each <= 4 else 1
    figure, axes = new_figure(-(-len(shown) // across), across * each, row_height=1.15 if across > 1 else 1.7)
    for panel in axes:
        panel.set_axis_off()
    for ((participant, session), step), panels in zip(shown.items(), axes.reshape(-1, each), strict=False):
        for i, (pattern, rs, panel) in enumerate(zip(step["patterns_uv"], step["correlations"], panels, strict=False)):
            _draw_head(panel, step["directions"], pattern, np.abs(pattern).max(), res=32)
            eog, removed = max(rs, key=lambda name: abs(rs[name])), i < step["removed"]
            title = f"{participant}, ses-{session}\n{'removed' if removed else 'kept'}\n{eog} |r| {abs(rs[eog]):.2f}"
            panel.set_title(title, loc="center", fontsize=6.5, color=colour(1) if removed else "k")
    return figure
