"""Time-to-contact estimates from any lab: a table with participant, ideal_ttc_s and response_ttc_s."""

import numpy as np

from analysis.logs import Columns
from analysis.tables import Table
from protocols.columns import SOURCE, ball_column, count_balls, task_name

TELLTALE = "ideal_ttc_s"


def read_plain(table: Table) -> Columns:
    participants = np.array(table.texts("participant"), dtype=object)
    table.refuse(participants == "", "the participant is missing.")
    spellings = {name.casefold(): name for name in participants[::-1]}
    respelt = np.array([spellings[name.casefold()] != name for name in participants], dtype=bool)
    table.refuse(
        respelt, "this participant differs from an earlier one only in letter case. Spell them alike, or apart."
    )
    totals = [spellings[word] for word in ("total", "sum", "mean", "average") if word in spellings]
    table.refuse(np.isin(participants, totals), "this looks like a row of totals, not a trial. Remove it.")
    balls = count_balls(table)
    columns: Columns = {"participant": participants, "session": table.texts("session") if "session" in table else "01"}
    shown = np.zeros(len(table), dtype=int)
    for ball in range(1, balls + 1):
        for name in (ball_column("ideal_ttc_s", ball), ball_column("response_ttc_s", ball)):
            columns[name] = table.numbers(name)
        shown += np.isfinite(columns[ball_column("ideal_ttc_s", ball)])
    optional = ["line_cm", "deadline_s"]
    optional += [ball_column(name, n) for name in ("speed_cmps", "hidden_s") for n in range(1, balls + 1)]
    columns |= {name: table.numbers(name) for name in optional if name in table}
    return columns | {
        "task": np.array([task_name(max(count, 1)) for count in shown], dtype=object),
        "phase": table.words("phase", ("demo", "practice", "main")) if "phase" in table else "main",
        "source": table.words("source", SOURCE.levels or ()) if "source" in table else "human",
    }
