"""Nothing that was finished is ever lost, overwritten or mixed up."""

import contextlib
import random
import shutil
import time

import pytest

from analysis import load_sessions
from experiment.devices.simulated import SimulatedDisplay
from experiment.operator import Operator
from experiment.plan import Request
from experiment.run import run
from protocols.errors import DataWarning, UserError
from protocols.layout import SessionPaths
from protocols.loading import load_protocol
from tests import lab
from tests.lab import log_file, log_table

DESIGN = ["trial", "phase", "block", "trial_type", "distance_m", "deceleration_mps2", "wait_s"]


def simulate(out, *protocols, operator=None, **options):
    request = {"source": "simulated", "rig": None, "participant": "01", "max_trials": 3} | options
    return run(Request([load_protocol(name) for name in protocols], out=out, **request), operator or Operator())


def test_a_simulated_study_is_valid_bids_and_marked_everywhere(study):
    assert lab.bids_errors(study) == []
    trials = load_sessions(study)
    assert trials.groupby(["participant", "task"]).size().to_dict() == {
        (p, t): n for p in ("007", "1e3") for t, n in (("looming", 256), ("oneball", 150), ("twoball", 150))
    }
    assert set(trials["source"]) == {"simulated"}
    assert "SIMULATED" in (study / "README").read_text()
    sidecar = lab.sidecar(study, "looming")
    assert (sidecar["FormatVersion"], sidecar["Finished"], sidecar["Seed"]) == (1, True, 2)
    assert all(sidecar[column]["Description"] for column in log_table(study, "events", "looming"))
    codes = list(log_table(study, "triggers", "looming")["code"])
    assert [code for code in codes if code >= 199 or code == 126] == [199, 254, 200, 201, 202, 203, 204, 205, 126]


def test_the_same_seed_gives_the_same_trials_and_jitter_and_each_session_gets_its_own(tmp_path):
    for name, seed, observer in (("a", 5, {}), ("b", 5, {"gain": 300}), ("c", None, {}), ("d", None, {})):
        simulate(tmp_path / name, "looming", seed=seed, observer=observer, max_trials=6)
    jitter = {
        name: log_table(tmp_path / name, "frames")
        .dropna()
        .groupby("trial")
        .head(30)[["jitter_x_m", "jitter_y_m"]]
        .to_numpy()
        for name in "abc"
    }
    assert (jitter["a"] == jitter["b"]).all()
    assert (jitter["a"] != jitter["c"]).any()
    a, b = (log_table(tmp_path / name, "events") for name in "ab")
    assert a[DESIGN].equals(b[DESIGN])
    assert b["response_time"].sum() > a["response_time"].sum()
    assert lab.sidecar(tmp_path / "c")["Seed"] != lab.sidecar(tmp_path / "d")["Seed"]


def test_data_are_never_overwritten(tmp_path):
    simulate(tmp_path, "looming", participant="ab")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*") if file.is_file()}
    with pytest.raises(UserError, match="--session 2"):
        simulate(tmp_path, "looming", participant="ab", session=1)
    with pytest.raises(UserError, match="differs only in case"):
        simulate(tmp_path, "looming", participant="AB")
    with pytest.raises(UserError, match="only once"):
        simulate(tmp_path, "looming", "looming")
    simulate(tmp_path, "looming", participant="ab")
    assert {file: file.read_bytes() for file in before} == before
    assert list(load_sessions(tmp_path)["session"].unique()) == ["01", "02"]


@pytest.mark.parametrize("participant", ["../x", "a b", "a_b", "=1+1", "", "x" * 41, "é", "a\nb"])
def test_an_id_is_only_ever_letters_and_digits(tmp_path, participant):
    with pytest.raises(UserError, match="letters"):
        simulate(tmp_path / "data", "looming", participant=participant)
    assert list(tmp_path.iterdir()) == []


def test_simulated_sessions_and_peoples_never_mix(tmp_path):
    shutil.copytree(lab.DATA / "format-1", tmp_path / "people")
    (tmp_path / "people" / "dataset_description.json").write_text('{"Name": "Our study"}')
    with pytest.raises(UserError, match="holds people's data"):
        simulate(tmp_path / "people", "looming")
    simulate(tmp_path / "simulated", "looming")
    (tmp_path / "mine.csv").write_text("participant,ideal_ttc_s,response_ttc_s\n01,1,1.1\n")
    with pytest.raises(UserError, match="is simulated, but"):
        load_sessions([tmp_path / "simulated", tmp_path / "mine.csv"])
    both = load_sessions([tmp_path / "simulated", tmp_path / "mine.csv"], allow_mixed=True)
    assert set(both["participant"]) == {"01", "simulated-01"}


def test_killed_at_twenty_random_moments_and_resumed_it_is_the_unbroken_session(study, tmp_path):
    data, chance, kept = tmp_path / "data", random.Random(0), b""
    protocol = lab.write_yaml(tmp_path / "mine.yaml", {"task": "looming"})
    for kill in range(20):
        arguments = ["--resume"] if kill else ["--protocol", protocol, "--seed=2"]
        with lab.session(tmp_path, "--simulate", *arguments) as session:
            target = lab.trials_logged(data) + chance.randint(1, 3)
            session.wait_for(lambda target=target: lab.trials_logged(data) >= target, "progress")
            time.sleep(chance.uniform(0, 0.015))
            session.process.kill()
        protocol.write_text("task: balls")  # the stored protocol is what goes on
        assert log_file(data, "events.tsv").read_bytes().startswith(kept)
        kept = log_file(data, "events.tsv").read_bytes()
        assert kept.count(b"\n") == 1 or len(load_sessions(data)) == kept.count(b"\n") - 1
    assert lab.bids_errors(data) == []
    assert simulate(data, resume=True, max_trials=None) == "finished"
    trials, runs = log_table(data, "events"), lab.sidecar(data)["Runs"]
    assert trials[DESIGN].equals(log_table(study, "events", "looming")[DESIGN])
    assert trials["onset"].is_monotonic_increasing
    assert [run["FollowsEnding"] for run in runs[1:]] == ["crash"] * 20
    assert all(trials["onset"][run["FirstTrial"] - 1] > run["StartsAtS"] for run in runs)


@pytest.mark.parametrize("fragment", [b"31.5\t4.4", b"\0" * 300, b"1\t" * 20 + b"simul"])
def test_a_half_written_last_line_is_survived(tmp_path, fragment):
    simulate(tmp_path, "looming")
    for name in ("events.tsv", "frames.tsv", "triggers.tsv"):
        with log_file(tmp_path, name).open("ab") as file:
            file.write(fragment)
    with pytest.warns(DataWarning) as notes:
        assert len(load_sessions(tmp_path)) == 3
    assert any("cut short" in str(note.message) for note in notes)
    simulate(tmp_path, resume=True, max_trials=5)
    assert (
        list(load_sessions(tmp_path)["trial"])
        == list(log_table(tmp_path, "frames")["trial"].unique())
        == [1, 2, 3, 4, 5]
    )


def test_resuming_goes_on_to_the_tasks_that_were_to_follow(tmp_path):
    class Stopping(Operator):
        def show_progress(self, rows, total, left_s):
            self.stopped = len(rows) == 2

    assert simulate(tmp_path, "one-ball", "two-ball", operator=Stopping()) == "stopped"
    with pytest.raises(UserError, match="Leave out --seed"):
        simulate(tmp_path, resume=True, seed=2**33)
    simulate(tmp_path, resume=True)
    assert load_sessions(tmp_path).groupby("task").size().to_dict() == {"oneball": 3, "twoball": 3}
    with pytest.raises(UserError, match="no unfinished session"):
        simulate(tmp_path, resume=True, participant="02")


def test_a_change_of_viewing_distance_stops_the_session_to_say_so(tmp_path, monkeypatch):
    pages = set()
    monkeypatch.setattr(SimulatedDisplay, "draw", lambda _, scene: pages.add(getattr(scene, "text", "")))
    simulate(tmp_path, "looming", "one-ball", "two-ball", max_trials=1)
    assert ["0.5 m" in page for page in pages if "chin rest" in page] == [True]


def test_a_session_can_be_resumed_while_another_one_runs(tmp_path):
    simulate(tmp_path, "looming", session=2)

    class Resuming(Operator):
        def show_progress(self, rows, total, left_s):
            if len(rows) == 1:
                simulate(tmp_path, resume=True, max_trials=5)

    simulate(tmp_path, "looming", session=1, operator=Resuming())
    assert load_sessions(tmp_path).groupby("session").size().to_dict() == {"01": 3, "02": 5}


def test_two_processes_cannot_write_one_session(tmp_path):
    refusals = []

    class Rival(Operator):
        def show_progress(self, rows, total, left_s):
            for arguments in (["--resume"], ["--protocol=looming", "--session=1"]) if len(rows) == 1 else ():
                refusals.append(
                    lab.run("run-session", "--simulate", "--participant=01", "--out", tmp_path, *arguments).stderr
                )

    simulate(tmp_path, "looming", operator=Rival())
    assert "Another process" in refusals[0]
    assert "already exists" in refusals[1]
    assert len(load_sessions(tmp_path)) == 3


@pytest.mark.parametrize("freed", [True, False])
def test_a_full_disk_pauses_the_session_and_loses_no_trial(small_disk, freed):
    finished, problems = [], []

    class Filling(Operator):
        def show_progress(self, rows, total, left_s):
            finished.append(len(rows))
            if len(rows) == 2:
                with contextlib.suppress(OSError):
                    (small_disk / "filler").write_bytes(bytes(50_000_000))

        def show_health(self, problem, devices):
            if problem:
                problems.append(problem)
                if freed:
                    (small_disk / "filler").unlink()

    with contextlib.nullcontext() if freed else pytest.raises(UserError, match="Free some space"):
        simulate(small_disk / "data", "looming", operator=Filling(), max_trials=8)
    assert "No space left" in problems[0]
    assert list(log_table(small_disk, "frames")["trial"].dropna().unique()) == finished[1:]
    assert list(load_sessions(small_disk / "data")["trial"]) == finished[1:] == list(range(1, 9 if freed else 4))
    assert lab.bids_errors(small_disk / "data") == []


def test_logs_of_format_1_still_load_and_resume(tmp_path):
    shutil.copytree(lab.DATA / "format-1", tmp_path / "old")
    assert load_sessions(tmp_path / "old").groupby("task").size().to_dict() == {"looming": 1, "twoball": 1}
    simulate(tmp_path / "old", resume=True, max_trials=2)
    assert list(load_sessions(tmp_path / "old")["trial"]) == [1, 2, 1, 2]
    paths = SessionPaths.of(log_file(tmp_path / "old", "events.tsv"))
    paths.sidecar.write_text('{"FormatVersion": 2}')
    with pytest.raises(UserError, match="format version 2"):
        load_sessions(tmp_path / "old")


def test_three_balls_hidden_at_different_moments_are_logged_and_fitted(tmp_path):
    from analysis import timing

    tracks = [{"track_cm": y, "visible_s": t} for y, t in ((2, 1.5), (0, 1.2), (-2, 1.35))]
    changes = {"task": "balls", "tracks": tracks, "speeds_cmps": [1.5, 3, 6], "lines_cm": [8, 12], "repeats": 8}
    observer = {"alpha": 0.85, "alpha3": 1.05, "sigma": 0.1, "sigma3": 0.15, "lambda": 0.5}
    simulate(
        tmp_path / "data", lab.write_yaml(tmp_path / "three.yaml", changes), max_trials=None, observer=observer, seed=1
    )
    fits = timing.fit(load_sessions(tmp_path / "data"), resamples=200).tables["timing_fits"]
    assert list(fits["task"]) == ["threeball"] * 3
    assert list(fits["alpha"]) == pytest.approx([0.85, 0.85, 1.05], abs=0.03)
    assert list(fits["sigma"]) == pytest.approx([0.1, 0.1, 0.15], rel=0.25)
