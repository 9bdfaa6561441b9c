import re

import numpy as np
import pytest

from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_core.tables.groups import Groups
from ecpc_ui.report import report_html
from tests.support.html_text import extract_text
from tests.support.synthetic_predictions import build_fraud_predictions, sample_rare_fraud_predictions


@pytest.fixture(scope="module")
def class_conditional_assessment():
    return calibrate_predictions(sample_rare_fraud_predictions())


@pytest.fixture(scope="module")
def marginal_report():
    rng = np.random.default_rng(0)
    probability = rng.uniform(0, 0.06, 4000)
    table = build_fraud_predictions(probability, rng.random(4000) < probability)
    assessment = calibrate_predictions(table.assign(site=rng.choice(["Bern", "Oslo"], 4000)), by_class=False)
    return extract_text(report_html(assessment, 0.1, group=Groups.from_column(assessment.test_rows, "site")))


def test_report_states_that_rarest_class_limits_alpha(class_conditional_assessment):
    rarest_count = np.bincount(class_conditional_assessment.caseload().calibration.labels).min()
    text = extract_text(report_html(class_conditional_assessment, 0.1))
    assert f"The rarest class has {rarest_count}, which cannot support" in text


def test_report_states_class_conditional_coverage(class_conditional_assessment):
    assert "90% coverage on average, within each class" in extract_text(report_html(class_conditional_assessment, 0.1))


def test_report_opens_with_undercovered_class(marginal_report):
    body = marginal_report.split("Prediction sets for predictions.csv ")[-1]
    assert body.startswith('A class falls short of 90%: "fraud" has 0.0% coverage')


def test_report_warns_of_class_error_rate(marginal_report):
    assert re.search(r'a wrong automatic answer for \d+% of the \d+ cases of "fraud"', marginal_report)


def test_report_shows_coverage_by_group(marginal_report):
    assert re.search(r'Coverage by "site".* Bern [\d,]+ \d', marginal_report)


def test_report_command_includes_group(marginal_report):
    assert "--group=site" in marginal_report
