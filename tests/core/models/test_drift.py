from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ecpc_core import check_drift
from ecpc_core.conformal import batch_p_value
from ecpc_core.digits.datasets import mnist_test
from ecpc_core.digits.shifts import rotated
from ecpc_core.models.drift import FALSE_ALARM_RATE
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.models.spec import HeldOutSet


def test_batch_p_value_converges_to_fisher_exact_test():
    p = batch_p_value([0] * 14 + [1] * 6, [0] * 8 + [1] * 12, draws=50_000, seed=0)
    assert p == pytest.approx(stats.fisher_exact([[14, 6], [8, 12]]).pvalue, abs=0.005)


def test_false_alarm_rate_holds_for_sorted_batches():
    model, rng, run_count, alarm_count = load_pretrained("mnist-paper"), np.random.default_rng(0), 600, 0
    for _ in range(run_count):
        parts = np.split(rng.choice(len(model.test_set.labels), 500, replace=False), [100, 200])
        calibration, test, batch = (
            HeldOutSet(model.test_set.logits[rows], model.test_set.labels[rows]) for rows in parts
        )
        subsampled = replace(model, calibration_set=calibration, test_set=test)
        alarm_count += check_drift(subsampled, batch.logits[np.argsort(batch.labels)]).detected
    assert alarm_count <= stats.binom(run_count, FALSE_ALARM_RATE).ppf(0.99)


def test_check_drift_detects_rotated_digits():
    model, digits = load_pretrained("mnist-logistic"), mnist_test()[:2000]
    assert "the model's confidence" in check_drift(model, model.logits(rotated(digits.images[:200], 25))).changes


def test_check_drift_detects_label_shift():
    model, digits = load_pretrained("mnist-logistic"), mnist_test()[:2000]
    assert "the mix of predicted classes" in check_drift(model, model.logits(digits[digits.labels < 5].images)).changes
