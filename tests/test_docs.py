import re
import shlex

from experiment.rig import load_rig
from protocols.columns import PRESS_COLUMNS, TRIGGER_COLUMNS, trial_columns
from protocols.loading import load_protocol
from tests import lab


def page(name):
    return (lab.ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name):
    return re.findall(r"```(\w+)\n(.*?)```", page(name), re.DOTALL)


def test_the_analysts_examples_run(tmp_path):
    for language, code in blocks("analyst.md"):
        for words in [["python", "-c", code]] if language == "python" else map(shlex.split, code.splitlines()):
            done = lab.run(*words, cwd=tmp_path)
            assert done.returncode == 0, done.stderr
    assert {"report.html", "prediction.svg", "recovery_power.tsv"} <= {file.name for file in tmp_path.glob("*/*")}


def test_the_references_examples_load_and_it_names_every_column(tmp_path):
    protocol, rig = (code for language, code in blocks("reference.md") if language == "yaml")
    (tmp_path / "protocol.yaml").write_text(protocol)
    (tmp_path / "rig.yaml").write_text(rig)
    assert load_protocol(tmp_path / "protocol.yaml").protocol.label == "threeball"
    assert len(load_rig(tmp_path / "rig.yaml").triggers) == 2
    columns = (*trial_columns(0), *trial_columns(1), *PRESS_COLUMNS, *TRIGGER_COLUMNS)
    assert [column.name for column in columns if f"`{column.name}`" not in page("reference.md")] == []


def test_every_link_leads_somewhere():
    for file in (lab.ROOT / "README.md", *(lab.ROOT / "docs").glob("*.md")):
        targets = re.findall(r"\]\((?!http|#)([^)#]+)", file.read_text(encoding="utf-8"))
        assert [target for target in targets if not (file.parent / target).exists()] == []
