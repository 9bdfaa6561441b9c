"""Every displayed equation and inequality in a lesson must hold for the displayed, rounded numbers."""

import html
import math
import operator
import random
import re

import pytest

from tests.support.lessons import LESSON_PATHS, open_lesson, sample_control_value

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")

NUMBER = r"\d+(?:\.\d+)?(?:e-?\d+)?%?"
TERMS = rf"(?:{NUMBER}|min\(|max\(|∞|[-+*/()⌈⌉ ]|;)+"
RELATIONS = {"<": operator.lt, ">": operator.gt, "≤": operator.le, "≥": operator.ge}


def extract_lines(markup):
    for line in re.findall(r"<p>(.*?)</p>", markup):
        text = html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"<sup>(.*?)</sup>", r"**(\1)", line)))
        text = re.sub(r"(?<=\d),(?=\d{3})", "", text).translate(str.maketrans("−×·÷", "-**/"))
        yield re.sub(r"((?:min|max)\(\d+),", r"\1;", text)


def evaluate_terms(terms):
    """Evaluate displayed arithmetic. Return None if ``terms`` is only the tail of a symbolic expression."""
    python = terms.translate({ord("⌈"): "ceil(round((", ord("⌉"): "), 9))", ord("∞"): "inf", ord(";"): ","})
    if re.match(r" *[+*/]| +- ", terms):
        return None
    try:
        return eval(re.sub(r"([\d.]+)%", r"(\1 / 100)", python), {"ceil": math.ceil, "inf": math.inf})
    except SyntaxError, TypeError:
        return None


def check_relations(line):
    """Yield (text, holds) for each relation in ``line`` that is numeric on both sides."""
    for match in re.finditer(r"[=<>≤≥]", line):
        before = re.search(rf"(?<![\w₀₁.]){TERMS}$", line[: match.start()])
        after = re.match(rf" (-?{NUMBER}|∞)(?! ?[-+*/\w(]|\.\d)|^ (-?{NUMBER}|∞)(?= [a-z]{{2}})", line[match.end() :])
        if not before or not after or (left := evaluate_terms(before[0])) is None:
            continue
        right, displayed = evaluate_terms(after[0].strip()), after[0].strip()
        if match[0] == "=":
            unit = 10.0 ** -len(displayed.rstrip("%").partition(".")[2]) / (100 if "%" in displayed else 1)
            yield f"{before[0]}= {displayed}", abs(left - right) <= unit * 0.500001
        else:
            yield f"{before[0]}{match[0]} {displayed}", RELATIONS[match[0]](round(left, 12), right)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Overall = 0.63 × 91% + 0.37 × 91% = 90.8%", [False]),
        ("at 1/δ = 1 / 0.38 = 2. With no change", [False]),
        ("gap = 0.100 < 0.1", [False]),
        ("cat (6.5 + 1) / 12.5 = 0.60 < 0.60, dog", [True, False]),
        ("k = ⌈(n + 1) × (1 − α)⌉ = ⌈(149 + 1) × (1 − 0.18)⌉ = 123, where", [True]),
        ("min(1, 9 × (2 + 1) / 1,000) = 0.027", [True]),
        ("0.5 × 0.04<sup>0.5 − 1</sup> = 2.50", [True]),
        ("p = (1 + count) / (99 + 1) ≤ 0.05", []),
    ],
)
def test_check_relations_evaluates_displayed_numbers(line, expected):
    assert [holds for text in extract_lines(f"<p>{line}</p>") for _, holds in check_relations(text)] == expected


def check_formulas(driver, values):
    """Assert that every numeric relation holds for these control values, and return how many there are."""
    blocks = driver.render_all_blocks(**values)
    formulas = [block["html"] for block in blocks if 'class="formula"' in block.get("html", "")]
    relations = [item for markup in formulas for line in extract_lines(markup) for item in check_relations(line)]
    assert [text for text, holds in relations if not holds] == [], values
    return len(relations)


@pytest.mark.parametrize("path", LESSON_PATHS)
def test_formulas_hold_at_each_step_and_at_random_values(path):
    rng, driver = random.Random(0), open_lesson(path)
    settings = [{**step.values, "step": number} for number, step in enumerate(driver.lesson.steps, 1)]
    settings += [
        {control.key: sample_control_value(control, rng) for control in driver.lesson.state_type.get_controls()}
        for _ in range(6)
    ]
    relation_count = sum(check_formulas(driver, values) for values in settings)
    assert relation_count or path == "regression"  # its formula is a set, with no arithmetic


@pytest.mark.parametrize(
    ("path", "values"),
    [
        ("exchangeability", {"delta": 0.4}),
        ("groups", {"population": "fates", "mondrian": True}),
        ("p-values", {"rounding": "tenths", "smoothed": True, "doubt": 10}),
        *(("evidence", {"cat": cat}) for cat in (6, 6.5, 7)),
        *(("active-learning", {"asked": asked}) for asked in range(1, 100, 7)),
    ],
)
def test_formulas_hold_near_rounding_boundaries(path, values):
    assert check_formulas(open_lesson(path), values)


def test_exchangeability_alarm_level_is_not_rounded():
    output = str(open_lesson("exchangeability").render_blocks(delta=0.4))
    assert "alarm at 2.5" in output
    assert "= <strong>2.5</strong>" in output
