import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from analysis import load_sessions
from analysis.quality import quality_table
from analysis.report import write_report
from analysis.results import Results
from protocols.errors import DataWarning, UserError
from tests import lab


def test_a_study_report_stands_alone_and_uses_the_fits_that_are_there(study, tmp_path):
    assert lab.run("analyze-sessions", "fit", study, "--models=T,A,AV,AL", "--out", tmp_path).returncode == 0
    fitted = (tmp_path / "looming_fits.tsv").stat().st_mtime_ns
    done = lab.run("analyze-sessions", "report", study, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "looming_fits.tsv").stat().st_mtime_ns == fitted
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 7
    assert not re.search(r'href="[^#]|<script|\bnan\b', re.sub(r'base64,[^"]*', "", page))
    for words in (
        "SIMULATED DATA",
        "Model AV fits best",
        "-43.2",
        "0.834",
        "0.35 m/s² from 20 m",
        "53 cm wide",
        "AV and AL",
        ">007<",
        ">1e3<",
    ):
        assert words in page
    with pytest.raises(UserError, match="no fits of these very trials"):
        write_report(study / "sub-007", tmp_path / "other", fits=tmp_path)


def test_notes_and_ids_stay_text_and_a_session_too_short_to_fit_still_gets_a_verdict(tmp_path):
    shutil.copytree(lab.DATA / "format-1", tmp_path / "data")
    sidecar = lab.log_file(tmp_path, "events.json", "looming")
    sidecar.write_text(json.dumps(json.loads(sidecar.read_bytes()) | {"Notes": "=1+1 <img src=x onerror=alert(1)>"}))
    with pytest.warns(DataWarning, match="nothing to fit"):
        page = write_report(tmp_path / "data")
    assert "&lt;img src=x" in page.read_text(encoding="utf-8")
    assert "unfinished, at 1 of 256" in page.read_text(encoding="utf-8")
    assert "\t'=1+1" in page.with_name("quality.tsv").read_text(encoding="utf-8")
    assert lab.bids_errors(tmp_path / "data") == []

    (tmp_path / "lab.csv").write_text(
        "participant,ideal_ttc_s,response_ttc_s\n" + "".join(f"<b>$\\x$,2,{2 + i / 50}\n" for i in range(9))
    )
    assert "<b>" not in write_report(tmp_path / "lab.csv", tmp_path / "lab" / "mine.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::protocols.errors.DataWarning")
def test_eeg_results_are_taken_in_unless_they_are_of_other_people(tmp_path):
    people = pd.DataFrame({"participant": ["01"], "included": [True]})
    summary = pd.DataFrame({"statistic": ["CPP onset from the response (ms)"], "value": -236.7, "published": -4321})
    Results(True, {"eeg_participants": people, "eeg_summary": summary}).save(tmp_path)
    page = write_report(lab.DATA / "format-1", tmp_path).read_text(encoding="utf-8")
    assert "The EEG of 1 participant was analysed. The centroparietal positivity began 237 ms before" in page
    assert "4321" in page
    Results(True, {"eeg_participants": people.assign(participant="99")}).save(tmp_path)
    with pytest.raises(UserError, match="other participants"):
        write_report(lab.DATA / "format-1", tmp_path)


@pytest.mark.parametrize(
    ("spoil", "verdict", "words"),
    [
        (lambda t: t, "good", None),
        (lambda t: t.assign(dropped_frames=t["trial"] % 3), "poor", "dropped frame"),
        (lambda t: t.assign(lost_triggers=t["trial"] == 40), "check", "lost a trigger"),
        (lambda t: t.assign(response_time=t["response_time"].mask(t["trial"] % 10 == 0)), "check", "missing"),
        (lambda t: t.assign(response_time=t["response_time"].mask(t["trial"] % 10 == 0, -1)), "check", "early"),
        (lambda t: t.assign(outcome=t["outcome"].replace("correct_rejection", "false_alarm")), "poor", "false alarm"),
        (lambda t: t.assign(response_time=t["response_time"] * np.linspace(1, 1.6, len(t))), "check", "drifted by +"),
    ],
)
def test_each_kind_of_trouble_shows_in_the_verdict(study, spoil, verdict, words):
    row = quality_table(spoil(load_sessions(lab.log_file(study, "events.tsv", "looming")))).iloc[0]
    assert row["verdict"] == verdict
    assert words in row["reasons"] if words else row["reasons"] is None


def test_late_triggers_and_breaks_are_noticed(study, tmp_path):
    shutil.copytree(study, tmp_path / "data", ignore=shutil.ignore_patterns("*frames*"))
    triggers = lab.log_table(tmp_path, "triggers", "looming")
    triggers.assign(sent_s=triggers["sent_s"] + 0.005).to_csv(
        lab.log_file(tmp_path, "triggers.tsv", "looming"), sep="\t", index=False
    )
    trials = load_sessions(lab.log_file(tmp_path, "events.tsv", "looming"))
    row = quality_table(trials.assign(onset=trials["onset"] + 300 * (trials["trial"] > 100))).iloc[0]
    assert (row["trigger_delay_ms"], row["breaks"], row["verdict"]) == (pytest.approx(5), 1, "check")
