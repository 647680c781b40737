"""Tables as Excel and R leave them give the same trials as the clean file, or a message that names the cause."""

import csv
import shutil
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import load_sessions, looming, tables
from analysis.results import read_result, write_table
from protocols.errors import DataWarning, UserError
from tests import lab

PLAIN = pd.DataFrame(
    {"participant": ["007", "1e3", "Zoë"], "ideal_ttc_s": [1.25, 2.5, 0.625], "response_ttc_s": [1.125, np.nan, -0.25]}
)


def as_original(trials):
    """Our log in the columns of the original study."""
    trials = trials[trials["phase"] != "demo"]
    columns = {
        "iBlock": trials["block"] * (trials["phase"] == "main"),
        "iTrialInBlock": trials.groupby(["phase", "block"]).cumcount() + 1,
        "initialCarDistance": trials["distance_m"],
        "accelerationLevel": trials["deceleration_mps2"],
        "accelerationOnsetTime": trials["wait_s"],
        "iStimulusID": trials["condition"],
        "bResponseMade": trials["press_s"].notna(),
        "trialTimeStampAtResponse": trials["time_to_press_s"],
        "carDistanceAtResponse": np.nan,
        "carOpticalSizeAtResponse": np.nan,
        "carOpticalExpansionRateAtResponse": trials["theta_dot_radps"],
        "bIncorrectResponse": trials["outcome"].isin(["early", "false_alarm"]),
    }
    return pd.DataFrame(columns).astype(float)


def with_title(table, path):
    path.write_text(
        "Study 2, exported\n\n" + table.to_csv(index=False).replace("\n", "\n,,\n", 2) + "\n\n", encoding="utf-8"
    )


def as_workbook(table, path):
    with pd.ExcelWriter(path.with_suffix(".xlsx")) as workbook:
        pd.DataFrame({"notes": ["none"]}).to_excel(workbook, sheet_name="Notes")
        table.to_excel(workbook, sheet_name="Data", index=False, startrow=2)


SAVERS = {
    "semicolons": lambda t, p: t.to_csv(p, index=False, sep=";", decimal=",", encoding="cp1252"),
    "quoted decimal commas": lambda t, p: t.to_csv(p, index=False, decimal=","),
    "bom and crlf": lambda t, p: t.to_csv(p, index=False, encoding="utf-8-sig", lineterminator="\r\n"),
    "utf-16": lambda t, p: t.to_csv(p, index=False, sep="\t", encoding="utf-16"),
    "write.csv": lambda t, p: t.to_csv(p, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA"),
    "write.table": lambda t, p: t.reset_index(drop=True).to_csv(p, sep=" ", index_label=False, na_rep="NA"),
    "capitals": lambda t, p: t.rename(columns=str.upper).replace({"hit": "Hit", "main": "MAIN"}).to_csv(p, index=False),
    "title and empty rows": with_title,
    "workbook": as_workbook,
}


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("kind", ["log", "original", "plain"])
def test_a_table_saved_again_gives_the_same_trials(study, tmp_path, kind, saver):
    log = lab.log_table(study, "events", "looming")
    name, table = {
        "log": ("sub-007_ses-01_task-looming_events.tsv", log),
        "original": ("Responses_007.csv", as_original(log)),
        "plain": ("lab.csv", PLAIN),
    }[kind]
    for folder in ("clean", "saved"):
        (tmp_path / folder).mkdir()
    table.to_csv(tmp_path / "clean" / name, index=False)
    SAVERS[saver](table, tmp_path / "saved" / name)
    clean, saved = (load_sessions(tmp_path / folder).drop(columns="file") for folder in ("clean", "saved"))
    pd.testing.assert_frame_equal(saved, clean)
    assert (len(clean), clean["participant"][0]) == (len(table), "007")


def test_the_original_studys_folder_gives_the_same_fit_as_a_log(study, tmp_path):
    events = lab.log_file(study, "events.tsv", "looming")
    as_original(pd.read_csv(events, sep="\t")).to_csv(
        tmp_path / "Responses_3.csv", index=False, float_format="%.6f", na_rep="NaN"
    )
    (tmp_path / "TimeSeriesData_3.csv").write_text("a,b\n1,2\n")
    ours, theirs = (
        looming.fit(load_sessions(path), "A", include_catch=True).tables["looming_fits"] for path in (events, tmp_path)
    )
    assert theirs[["gain", "sigma", "aic"]].to_numpy() == pytest.approx(
        ours[["gain", "sigma", "aic"]].to_numpy(), rel=1e-3
    )


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a,1,1\na,1250,1100", r"row 3: ideal_ttc_s .*milliseconds"),
        ("a,1.25,1100", r"row 2: response_ttc_s .*milliseconds"),
        ("a,1,slow", r"row 2: response_ttc_s is 'slow'"),
        ("a,1,inf", r"row 2: response_ttc_s is 'inf'"),
        ("a,1,25,1,1", r"row 2: 5 cells under 3 names"),
        ("a,1,1\n,1,1", r"row 3: the participant is missing"),
        ("a,1,1\nA,1,1", r"row 3: this participant differs"),
        ("a,1,1\nTotal,1,1", r"row 3: this looks like a row of totals"),
        ("a,0,1", r"row 2: ideal_ttc_s must be"),
    ],
)
def test_what_cannot_be_right_is_named_by_file_and_row(tmp_path, rows, words):
    (tmp_path / "lab.csv").write_text(f"participant,ideal_ttc_s,response_ttc_s\n{rows}\n")
    with pytest.raises(UserError, match=rf"lab\.csv, {words}"):
        load_sessions(tmp_path / "lab.csv")


def test_short_utf8_text_is_never_taken_for_another_encoding(tmp_path):
    (tmp_path / "lab.csv").write_text("participant,ideal_ttc_s,response_ttc_s\n撼核芭侧,1,1\n", encoding="utf-8")
    assert list(load_sessions(tmp_path / "lab.csv")["participant"]) == ["撼核芭侧"]


def test_a_log_in_milliseconds_is_refused(study, tmp_path):
    log = lab.log_table(study, "events", "looming")
    log.assign(response_time=1000 * log["response_time"]).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(UserError, match="milliseconds"):
        load_sessions(tmp_path / "log.csv")


def test_copies_count_once_rivals_are_refused_and_edits_are_pointed_out(study, tmp_path):
    folder = lab.log_file(study, "events.tsv").parent
    shutil.copytree(folder, tmp_path / "copy")
    assert len(load_sessions([folder, study, folder])) == len(load_sessions(study))
    with pytest.warns(DataWarning, match="counts once"):
        assert len(load_sessions([folder, tmp_path])) == 556
    edited = lab.log_file(tmp_path, "events.tsv")
    edited.write_text("".join(edited.read_text().splitlines(keepends=True)[:-1]))
    with pytest.warns(DataWarning, match="checksum"):
        assert len(load_sessions(tmp_path)) == 555
    with pytest.raises(UserError, match="hold different trials"):
        load_sessions([folder, tmp_path])


@pytest.mark.parametrize("ending", [" - Copy", " - Copy (2)", " copy 2", " (1)", " - Kopie"])
def test_a_copy_that_the_file_manager_named_is_no_new_participant(study, tmp_path, ending):
    log = lab.log_table(study, "events", "looming")
    for stem, table in {"Responses_7": as_original(log), "sub-8_ses-01_task-looming_events": log}.items():
        for name in (stem, stem + ending):
            table.to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.warns(DataWarning, match="counts once"):
        trials = load_sessions(sorted(tmp_path.iterdir()), allow_mixed=True)
    assert trials.groupby("participant").size().to_dict() == {"7": 252, "simulated-8": 256}


def test_what_load_sessions_gives_can_be_saved_and_loaded_again(study, tmp_path):
    trials = load_sessions(study)
    trials.to_csv(tmp_path / "all.csv", index=False)
    columns = [
        "participant",
        "session",
        "task",
        "phase",
        "source",
        "response_time",
        "response_ttc_s",
        "response_ttc2_s",
    ]
    again = load_sessions(tmp_path / "all.csv")
    pd.testing.assert_frame_equal(
        *(t.sort_values(columns[:3], kind="stable")[columns].reset_index(drop=True) for t in (again, trials))
    )


def test_limits_are_refused_plainly(tmp_path):
    (tmp_path / "long.csv").write_text("participant,ideal_ttc_s,response_ttc_s\n" + "a,1,1\n" * tables.MAX_ROWS)
    (tmp_path / "fat.csv").write_text("ideal_ttc_s," + ",".join(f"c{i}" for i in range(490)) + "\n1" * 400_000)
    (tmp_path / "wide.csv").write_text("ideal_ttc_s," + ",".join(f"c{i}" for i in range(600)))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(tables.MAX_BYTES + 1))
    for name, words in {
        "long.csv": "rows",
        "fat.csv": "cells",
        "wide.csv": "columns",
        "huge.csv": "MB",
        "bomb.xlsx": "unpacks",
    }.items():
        with pytest.raises(UserError, match=f"over .*{words}|{words} to over"):
            load_sessions(tmp_path / name)


@settings(max_examples=150)
@given(st.integers(0, 700), st.integers(0, 30), st.text('\t\n\r,;" -.e9\0naé', max_size=5))
def test_any_damage_to_a_log_gives_trials_or_a_plain_error(tmp_path, at, removed, typed):
    source = lab.log_file(lab.DATA / "format-1", "events.tsv", "looming")
    text = source.read_text()
    (tmp_path / source.name).write_text(text[:at] + typed + text[at + removed :], encoding="utf-8")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        try:
            outcome = load_sessions(tmp_path / source.name)["file"][0]
        except UserError as error:
            outcome = str(error)
    assert source.name in outcome


def test_saved_tables_keep_ids_as_text_and_hold_no_formulas(tmp_path):
    table = pd.DataFrame({"participant": ["007", "1e3", "=HYPERLINK(1)", " @x"], "alpha": [-1.5, np.inf, np.nan, 2]})
    write_table(table, tmp_path / "t.tsv")
    again = read_result(tmp_path / "t.tsv")
    assert list(again["participant"]) == ["007", "1e3", "'=HYPERLINK(1)", "' @x"]
    pd.testing.assert_series_equal(again["alpha"], table["alpha"])
