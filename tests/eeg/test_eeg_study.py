import json
import shutil

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from analysis.eeg import analyze, cache, cli, load_settings, reduction, simulate_recording
from analysis.eeg.finding import assign
from analysis.eeg.study import OUTPUTS
from analysis.jobs import Jobs
from protocols.errors import DataWarning, UserError
from tests.eeg.helpers import changed, status_raw

QUICK = {"erps": {"min_trials": 5}, "joint_abc": {"draws": 200, "models": ["A"]}}


def command(*arguments):
    app = typer.Typer()
    app.command()(cli.eeg)
    app.command()(cli.simulate_eeg)
    return CliRunner().invoke(app, [str(each) for each in arguments])


@pytest.fixture(scope="module")
def folder(tmp_path_factory, looming_log, other_log):
    """01 has a CPP, 02 has none, and 03's recording is damaged."""
    data = tmp_path_factory.mktemp("study")
    for log in (looming_log, other_log):
        shutil.copytree(log.path.parents[3], data, dirs_exist_ok=True)
    for file in list(data.rglob("sub-02_*")):
        copy = data / str(file.relative_to(data)).replace("sub-02", "sub-03")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    (data / "sourcedata/sub-03_eeg.bdf").write_bytes(b"damaged")
    for options in (["--participant=01"], ["--participant=02", "--cpp-uv=0"]):
        assert "SIMULATED" in command("simulate-eeg", data, "--rate-hz=256", *options).output
    yield data
    shutil.rmtree(data)


@pytest.fixture(scope="module")
def results(folder):
    before = cache.fingerprints(sorted(file for file in folder.rglob("*") if file.is_file()))
    with pytest.warns(DataWarning) as caught:
        found = analyze(folder, settings=changed(**QUICK), jobs=Jobs(1))
    assert [str(each.message)[:14] for each in caught] == ["Participant 03", "Participant 02"]
    assert cache.fingerprints(sorted(file for file in folder.rglob("*") if file.is_file())) == before
    return found


def truth_of(folder, participant):
    return json.loads(next(folder.rglob(f"sub-{participant}_*_eeg.json")).read_text())


def test_the_planted_onset_comes_back_and_no_cpp_yields_none(folder, results):
    people, used = (
        results.tables["eeg_participants"].set_index("participant"),
        results.tables["eeg_onsets"].query("used"),
    )
    assert set(used["participant"]) == {"01"}
    assert used["relative_onset_s"].mean() == pytest.approx(truth_of(folder, "01")["cpp_onset_s"], abs=0.04)
    assert people["included"]["02"]
    assert people["onsets"]["02"] == 0
    peak = results.tables["eeg_maps"].query("time_s == 0").set_index("channel")["potential_uv"]
    assert peak.idxmax() == "Pz"


def test_the_blinks_the_bad_channel_and_the_eyes_are_found(folder, results, looming_log):
    tables, truth = results.tables, truth_of(folder, "01")
    hits = looming_log.trials.query("phase == 'main' and outcome == 'hit'")["trial"]
    blinks = tables["eeg_excluded_trials"].query("participant == '01'").query("reason == @reduction.BLINK")
    assert len(blinks)
    assert set(blinks["trial"]) == set(truth["blink_trials"]) & set(hits)
    assert list(tables["eeg_participants"]["interpolated"][:2]) == [truth["bad_channel"]] * 2
    removed = tables["eeg_components"].query("participant == '01' and removed")
    assert (removed[["r_vertical_eog", "r_horizontal_eog"]].abs().max() > 0.6).all()
    assert tables["eeg_alignment"]["drift_ppm"][0] == pytest.approx(truth["drift_ppm"], abs=1)


def test_every_trial_and_participant_is_accounted_for(results):
    people = results.tables["eeg_participants"].set_index("participant")
    assert "cannot be read" in people["reason"]["03"]
    excluded = results.tables["eeg_excluded_trials"]["participant"].value_counts()
    assert (people["kept"] + excluded.reindex(people.index, fill_value=0) == people["trials"]).all()
    assert {*results.tables, *results.figures} == set(OUTPUTS)
    assert results.simulated


@pytest.mark.filterwarnings("default::protocols.errors.DataWarning")
def test_new_onset_settings_use_the_cache_and_leave_no_stale_files(folder, results, tmp_path, monkeypatch):
    monkeypatch.setattr(reduction, "_reduce", lambda *_: pytest.fail("the recording was processed again"))
    (tmp_path / "a.yaml").write_text(json.dumps(QUICK | {"onsets": {"min_peak_uv": 100}}))
    (tmp_path / "eeg_onset_fits.tsv").touch()
    recordings = list(folder.rglob("*looming_eeg.bdf"))
    monkeypatch.chdir(folder)  # the same files, by another path
    done = command("eeg", ".", *recordings, "--out", tmp_path, "--settings", tmp_path / "a.yaml", "--workers=1")
    assert "No recording was found" in done.output
    assert done.exit_code == 0
    summary = pd.read_table(tmp_path / "eeg_summary.tsv").set_index("statistic")
    assert tuple(summary.loc["participants with CPP onsets"]) == (0, 17, "simulated")
    assert "SIMULATED" in (tmp_path / "eeg_figure3.svg").read_text(encoding="utf-8")
    assert not (tmp_path / "eeg_onset_fits.tsv").exists()


def test_the_papers_minimum_excludes_a_short_session(folder, results):
    with pytest.warns(DataWarning):
        tables = analyze(folder, jobs=Jobs(1)).tables
    assert not tables["eeg_participants"]["included"].any()
    assert "erps.min_trials is 30" in tables["eeg_participants"]["reason"][0]
    assert "eeg_erps" not in tables


def test_figure_3_has_all_its_panels(results):
    titles = [panel.get_title("left") + panel.get_title() for panel in results.figures["eeg_figure3"]().axes]
    assert sorted(title[0] for title in titles if title) == list("ABCDEFGH")


def test_the_cache_follows_its_inputs_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("COLLISION_LAB_CACHE", str(tmp_path))
    calls = iter(range(100))

    def run(inputs):
        return cache.cached(inputs, lambda: {"call": next(calls), "values": np.arange(3)})["call"]

    assert [run([np.zeros(2)]), run([np.zeros(2)]), run([np.ones(2)])] == [0, 0, 1]
    for file in tmp_path.rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:50])
    assert [run([np.zeros(2)]), run([np.zeros(2)])] == [2, 2]
    monkeypatch.setattr(cache, "code_version", lambda: "newer")
    assert run([np.zeros(2)]) == 3


def test_a_recording_with_any_name_is_found_by_its_triggers(looming_log, other_log, ball_log, tmp_path):
    for name, log in (("monday", other_log), ("tuesday", ball_log)):
        status_raw(log.events["sent_s"], log.events["code"], 200).save(tmp_path / f"{name}_raw.fif")
    found, notes = assign([looming_log.path, other_log.path], [tmp_path], load_settings().channels)
    assert found == {looming_log.path: [], other_log.path: [(tmp_path / "monday_raw.fif").resolve()]}
    assert len(notes) == 1
    assert "tuesday" in notes[0]


def test_files_named_for_other_tasks_are_used_only_if_none_is_named_for_looming(looming_log, tmp_path):
    for task in ("oneball", "looming"):
        (path := tmp_path / f"sub-01_ses-1_task-{task}_eeg.bdf").touch()
        assert assign([looming_log.path], [tmp_path], load_settings().channels)[0][looming_log.path] == [path.resolve()]


def test_the_simulator_spares_people_and_real_recordings(ball_log, tmp_path):
    (tmp_path / "real.bdf").write_bytes(b"\xffBIOSEMI")
    with pytest.raises(UserError, match="not a simulated recording"):
        simulate_recording(ball_log.path, tmp_path / "real.bdf")
    shutil.copytree(ball_log.path.parents[3], tmp_path / "data", ignore=shutil.ignore_patterns("*.json", "*.bdf"))
    events = next((tmp_path / "data").rglob("*_events.tsv"))
    events.write_text(events.read_text().replace("simulated", "human"))
    assert "a person's session" in str(command("simulate-eeg", tmp_path / "data", "--task=twoball").exception)
    assert not list((tmp_path / "data").rglob("*.bdf"))
