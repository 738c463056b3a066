"""Every row of the table, in order."""

import eager_rows
import model_rows
import startup_rows
import training_rows
from rows import Group

GROUPS = [
    eager_rows.IN_CACHE,
    eager_rows.OUT_OF_CACHE,
    model_rows.PRODUCTS,
    model_rows.THIN_PRODUCTS,
    model_rows.RESNET18,
    model_rows.MODELS,
    startup_rows.NATIVE,
    startup_rows.IN_PYTHON,
    training_rows.GROUP,
    # No kernel is tuned on these, so they show whether the others' figures carry over.
    Group("held-out-eager", "Held out: eager ops", eager_rows.HELD_OUT),
    Group("held-out-models", "Held out: graphs", model_rows.HELD_OUT),
    Group("held-out-training", "Held out: training steps", training_rows.HELD_OUT),
]
ROWS = {f"{group.key}/{row.name}": row for group in GROUPS for row in group.rows}
