from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiment.rig import load_rig, save_rig
from experiment.run import SIMULATED_SCREEN
from experiment.tasks import TASKS
from protocols.errors import UserError
from protocols.loading import BUNDLED, load_protocol
from stimuli.screen import Screen

LOOMING = (BUNDLED / "looming.yaml").read_text(encoding="utf-8")


def checked(tmp_path, text, screen=SIMULATED_SCREEN):
    path = tmp_path / "mine.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    file = load_protocol(path)
    TASKS[file.protocol.task](file, screen)
    return file.protocol


def test_the_looming_schedule_is_the_papers():
    blocks = load_protocol("looming.yaml").protocol.schedule(1)
    assert [(b.phase, b.code, len(b.trials)) for b in blocks] == [("demo", 199, 4), ("practice", 200, 12)] + [
        ("main", 201 + i, 48) for i in range(5)
    ]
    conditions = [(20, 0.35), (20, 0.7), (40, 0.35), (40, 0.7)]
    wanted = {(*c, w, 101 + i, 151 + i): 2 for i, c in enumerate(conditions) for w in (1.5, 2, 2.5, 3, 3.5)}
    for block in blocks[2:]:
        counts = Counter(
            (t.distance_m, t.deceleration_mps2, t.wait_s, t.car_code, t.looming_code) for t in block.trials
        )
        assert counts == wanted | {(20, 0, None, 111, None): 4, (40, 0, None, 113, None): 4}
    assert len({block.trials for block in blocks}) == 7


@pytest.mark.parametrize(("name", "conditions"), [("one-ball", 15), ("Two-Ball.YAML", 30)])
def test_the_ball_schedules_are_the_papers(name, conditions):
    protocol = load_protocol(name).protocol
    (block,) = protocol.schedule(1)
    assert list(Counter(block.trials).values()) == [150 // conditions] * conditions
    assert all(ball.ideal_ttc_s == trial.line_cm / ball.speed_cmps for trial in block.trials for ball in trial.balls)
    assert all(trial.balls[0].ideal_ttc_s <= trial.balls[-1].ideal_ttc_s for trial in block.trials)
    looming = {code for _, code in load_protocol("looming").protocol.task_codes()} | {1, 99}
    assert not looming & {
        protocol.codes.response,
        protocol.codes.trial_end,
        *(code for _, code in protocol.task_codes()),
    }


def test_practice_and_breaks(tmp_path):
    protocol = checked(tmp_path, "task: balls\npractice_trials: 20\nbreak_every: 60")
    assert [(b.phase, b.number, len(b.trials)) for b in protocol.schedule(0)] == [
        ("practice", 1, 20),
        ("main", 1, 60),
        ("main", 2, 60),
        ("main", 3, 30),
    ]


@given(st.integers(0, 2**32))
def test_the_seed_fixes_the_order_and_only_the_order(seed):
    protocol = load_protocol("looming").protocol
    assert protocol.schedule(seed) == protocol.schedule(seed) != protocol.schedule(seed + 1)
    assert [Counter(b.trials) for b in protocol.schedule(seed)] == [
        Counter(b.trials) for b in protocol.ordered_blocks()
    ]


def test_the_order_of_a_seed_never_changes():
    """Resuming a stored session depends on this."""
    assert [trial.car_code for trial in load_protocol("looming").protocol.schedule(1)[1].trials] == [
        113,
        103,
        103,
        104,
        111,
        101,
        101,
        102,
        113,
        111,
        102,
        104,
    ]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("viewing_distance_m:", "viewing_distanse_m:", "Did you mean 'viewing_distance_m'"),
        ("  catch_s: 7.0", "  catch_time_s: 7.0", "Did you mean 'catch_s'"),
        ("catch_s: 7.0", "catch_s: 7,0", "decimals with a point"),
        ("catch_s: 7.0", "catch_s: .nan", "finite"),
        ("catch_s: 7.0", "catch_s: true", "found true or false"),
        ("catch_s: 7.0", "catch_s:", "found nothing"),
        ("catch_s: 7.0", "expiry_radps: 7.0", "already"),
        ("  catch_s: 7.0", "\tcatch_s: 7.0", "not tabs"),
        ("waits_s: [1.5, 3.5]", "waits_s: [1,5, 3,5]", "one number or two"),
        ("deceleration_mps2: 0.7, car_code: 102", "deceleration_mps2: 0,7, car_code: 102", "one number or two"),
        ("trial_end: 99", "trial_end: 151", "two meanings"),
        ("trial_end: 99", "trial_end: 203", "two meanings"),
        ("trial_end: 99", "trial_end: 256", "out of range"),
        ("first_code: 201", "first_code: 253", "over 255"),
        ("respond: space", "respond: spcae", "Did you mean 'space'"),
        ("quit: escape", "quit: space", "key of its own"),
        ("phase: practice", "phase: practise", "Did you mean 'practice'"),
        ("task: looming", "task: loming", "Did you mean 'looming'"),
        ("format_version: 1", "format_version: 2", "newer release"),
        ("repeats: 2, catch", "repeats: 99999999999, catch", "10000"),
        ("picture: pictures/car.png", "picture: volvo.png", "no file 'volvo.png'"),
        ("picture: pictures/car.png", "picture: looming.yaml", "Save it as a PNG"),
        ("height_m: 1.43", "height_m: 2", "stretched"),
        ("{distance_m: 20, car_code: 111}", "{distance_m: 4, car_code: 111}", "outgrows the screen"),
        ("deceleration_mps2: 0.35, car_code: 101", "deceleration_mps2: 200, car_code: 101", "hit the viewer"),
        ("stop_hz: [0.25, 5]", "stop_hz: [0.25, 40]", "cannot show 40 Hz"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, old, new, words):
    line = LOOMING[: LOOMING.index(old)].count("\n") + 1
    with pytest.raises(UserError) as refusal:
        checked(tmp_path, LOOMING.replace(old, new, 1))
    assert f"mine.yaml, line {line}:" in str(refusal.value)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("speeds_cmps: [2, 4, 9]", "fastest ball needs"),
        ("lines_cm: [19]", "on the occluder"),
        ("speeds_cmps: [1]", "slowest ball takes"),
        ("tracks: [{track_cm: 4, visible_s: 1}]", "would not hide"),
        ("tracks: [{track_cm: 0, visible_s: 1}, {track_cm: 0.5, visible_s: 1}]", "overlap"),
        ("codes: {response: 9}\ntracks: [{track_cm: 2, visible_s: 1}, {track_cm: 0, visible_s: 1}]", "two meanings"),
    ],
)
def test_ball_designs_that_cannot_work(tmp_path, text, words):
    with pytest.raises(UserError, match=words):
        checked(tmp_path, f"task: balls\n{text}")


def test_a_list_of_wrong_values_is_not_also_called_too_short(tmp_path):
    with pytest.raises(UserError) as refusal:
        checked(tmp_path, "task: balls\nspeeds_cmps: [fast]")
    assert len(str(refusal.value).splitlines()) == 1
    with pytest.raises(UserError, match="at least 1"):
        checked(tmp_path, "task: balls\nspeeds_cmps: []")


def test_a_screen_too_small_for_the_field_is_refused(tmp_path):
    with pytest.raises(UserError, match="larger screen"):
        checked(tmp_path, "task: balls", Screen(29, 1920, 1080, 60))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_protocol_saved_by_notepad(tmp_path, encoding):
    text = (
        LOOMING.replace("\n", "\r\n")
        .replace("task: looming", "Task: Looming")
        .replace("respond: space", "respond: SPACE")
    )
    assert checked(tmp_path, text.replace("0.03 ", "3e-2 ").encode(encoding)) == load_protocol("looming").protocol


def test_accents_survive_an_ansi_file_and_numbers_are_decimal(tmp_path):
    protocol = checked(
        tmp_path, "task: looming\ncodes: {trial_end: 010}\ntexts: {goodbye: Merci à bientôt}".encode("cp1252")
    )
    assert (protocol.codes.trial_end, protocol.texts.goodbye) == (10, "Merci à bientôt")


@pytest.mark.parametrize(
    "text",
    [
        "task: looming\n" + "# padding\n" * 30_000,
        "a: " + "[" * 5000 + "]" * 5000,
        "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
        "a: &a [*a]",
        "task: !!python/object/apply:os.getcwd []",
        "task: 2020-13-45",
        "task: !!int x",
        "task: !!bool x",
        "? [a]\n: b",
        "",
        b"\x00\x01\x02\xff",
    ],
    ids=range(11),
)
def test_hostile_or_huge_files_are_refused(tmp_path, text):
    with pytest.raises(UserError, match=r"mine\.yaml"):
        checked(tmp_path, text)


@given(st.integers(0, len(LOOMING)), st.integers(0, 12), st.text(" \n\t:,-[]{}&*!|>#'\"%0.9e", max_size=4))
def test_any_slip_of_the_keyboard_gives_a_protocol_or_a_plain_error(tmp_path, at, removed, typed):
    try:
        outcome = checked(tmp_path, LOOMING[:at] + typed + LOOMING[at + removed :]).task
    except UserError as error:
        outcome = str(error)
    assert outcome == "looming" or "mine.yaml" in outcome


RIG = (
    "screen: {width_cm: 53, refresh_hz: 60, vsync: true}\naudio: true\ntriggers:\n  - "
    "{device: biosemi, port: COM3}\n  - {device: lsl}\n"
)


def test_a_rig_reads_back_as_it_was_saved(tmp_path):
    (tmp_path / "typed.yaml").write_text(RIG.replace("biosemi", "BioSemi").replace("audio: true", "Audio: yes"))
    rig = load_rig(tmp_path / "typed.yaml")
    save_rig(rig, tmp_path / "saved.yaml")
    assert load_rig(tmp_path / "saved.yaml").as_written() == rig.as_written()
    assert [device.label for device in rig.triggers] == ["biosemi COM3", "lsl CollisionLab"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("width_cm: 53, ", "", "width_cm: this setting is missing"),
        ("refresh_hz: 60, ", "", "refresh_hz: this setting is missing"),
        (RIG[RIG.index("triggers") :], "", "triggers: this setting is missing"),
        (RIG[RIG.index("triggers") :], "triggers:", "should be a list"),
        ("53", "0.53", "greater than or equal to 10"),
        ("biosemi", "biosemy", "Did you mean 'biosemi'"),
        ("biosemi", "mmbt-s", "switch at S"),
        (", port: COM3", "", "needs this: the serial port"),
        ("COM3", "COM3, pulse_ms: 5", "no such setting"),
        ("device: lsl", "device: cedrus, port: COM3", "listed twice"),
    ],
)
def test_nothing_about_a_rig_is_guessed(tmp_path, old, new, words):
    (tmp_path / "rig.yaml").write_text(RIG.replace(old, new))
    with pytest.raises(UserError, match=words):
        load_rig(tmp_path / "rig.yaml")
