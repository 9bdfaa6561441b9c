"""Lesson pages render the results of their simulations."""

import re

import pytest

from ecpc_core.conformal.efficiency import CRITERIA
from ecpc_core.demos import regression, train_evidential
from tests.support.lessons import open_lesson


@pytest.mark.parametrize("seed", range(4))
def test_regression_chart_range_includes_every_outlier(seed):
    blocks = open_lesson("regression").render_all_blocks(noise="outliers", n=100, seed=seed)
    low, high = next(block for block in blocks if block.get("name") == "bands")["figure"]["layout"]["yaxis"]["range"]
    targets = regression.compute_bands(100, "outliers", 0.1, seed).targets
    assert low < targets.min() < targets.max() < high


@pytest.mark.parametrize("criterion", ["N", "M", "OE"])
def test_scores_chart_labels_match_the_table(criterion):
    blocks = open_lesson("scores").render_all_blocks(criterion=criterion)
    (bars,) = next(block for block in blocks if block.get("name") == "ranking")["figure"]["data"]
    table = next(block["html"] for block in blocks if "<table" in block.get("html", ""))
    rows = [re.findall(r"\d\.\d{3}", row) for row in table.split("<tr>")[2:]]
    assert bars["text"] == [row[list(CRITERIA).index(criterion)] for row in rows]


def test_training_lesson_polls_until_the_requested_epoch():
    lesson, epochs, step = open_lesson("train-evidential"), [], train_evidential.EPOCHS_PER_FRAME
    for _ in range(train_evidential.EPOCHS):
        blocks = lesson.render_all_blocks(epoch=40, seed=78)
        epochs.append(int(next(block["title"] for block in blocks if block["kind"] == "chart").split()[-1]))
        if not any(block["kind"] == "again" for block in blocks):
            break
    assert epochs == [*range(step - 1, 40, step), 40]
