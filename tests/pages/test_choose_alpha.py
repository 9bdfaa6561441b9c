"""The text and arithmetic that the Choose α page displays."""

import re
from decimal import Decimal

import pytest

from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.report.outcomes import load_pretrained_assessment
from ecpc_ui.site import PAGES
from tests.support.html_text import extract_text

COST_SETTINGS = [
    {"model": "mnist", "alpha": 0.0015, "mistake": 5000, "review": 5, "foreign": 5},
    {"model": "titanic", "alpha": 0.1, "mistake": 25_000_000_000, "review": 750_000.5, "foreign": 3},
    {"model": "titanic", "alpha": 0.1, "mistake": 0.37, "review": 0.0035},
]


def collect_html(blocks):
    return " ".join(block.get("html", "") + collect_html(block.get("children", [])) for block in blocks)


def parse_number(value):
    return Decimal(str(value).replace(",", ""))


def parse_cost_equation(html):
    pattern = r"([\d,]+) mistakes? × ([\d,.]+) \+ ([\d,]+) reviews? × ([\d,.]+) = ([\d,.]*\d)"
    return list(map(parse_number, re.search(pattern, extract_text(html)).groups()))


def parse_policy_rows(html):
    return [list(map(parse_number, row)) for row in re.findall(r"([\d,]+) ([\d,]+) ([\d,.]+) ±", extract_text(html))]


@pytest.fixture
def render_page(run_page):
    _, (panel,) = run_page(PAGES["choose-alpha"])

    def render_html(**parameters):
        state, invalid = panel.parse_state({key: str(value) for key, value in parameters.items()})
        assert not invalid
        return collect_html(serialize_blocks(panel.render(state)))

    return render_html


def test_headline_emphasizes_safe_choice(render_page):
    html = render_page(model="titanic", alpha=0.005, mistake=1000, review=5)
    assert "reviewing everything" in extract_text(html).split(". ")[0]
    assert "so <strong>reviewing everything</strong>, whose cost is certain" in html


def test_no_alpha_is_suggested_when_reviewing_everything_is_safe(render_page):
    html = render_page(model="titanic", alpha=0.005, mistake=1000, review=5)
    assert parse_cost_equation(html) == [0, 1000, 10_000, 5, 50_000]
    assert "Set α to" not in html


def test_suggested_alpha_lowers_cost(render_page):
    html = render_page(model="fashion", alpha=0.08)
    suggested_alpha = re.search(r"Set α to ([\d.]+)", html)[1]
    assert parse_cost_equation(render_page(alpha=suggested_alpha))[-1] < parse_cost_equation(html)[-1]


@pytest.mark.parametrize("settings", COST_SETTINGS)
def test_cost_equation_matches_outcome_counts(render_page, settings):
    html, mistake, review = render_page(**settings), parse_number(settings["mistake"]), parse_number(settings["review"])
    text = extract_text(html)
    wrong, several, empty = (
        parse_number(re.search(rf"{name} ([\d,]+)", text)[1]) for name in ("and wrong", "ambiguous", "no answer")
    )
    reviews = several + empty
    assert parse_cost_equation(html) == [wrong, mistake, reviews, review, wrong * mistake + reviews * review]


@pytest.mark.parametrize("settings", COST_SETTINGS)
def test_policy_costs_equal_counts_times_unit_costs(render_page, settings):
    mistake, review = parse_number(settings["mistake"]), parse_number(settings["review"])
    rows = parse_policy_rows(render_page(**settings))
    assert len(rows) == 4
    assert all(total == mistakes * mistake + reviews * review for mistakes, reviews, total in rows)


@pytest.mark.parametrize("settings", COST_SETTINGS)
def test_cost_equation_at_recommended_alpha_matches_policy_table(render_page, settings):
    html = render_page(**settings)
    alpha = re.search(r"Sets, α = ([\d.]+)", html)[1]
    assert parse_cost_equation(render_page(**settings | {"alpha": alpha}))[-1] == parse_policy_rows(html)[0][-1]


def test_attainable_error_limit_is_guaranteed(render_page):
    assert "With 95% confidence, at most 1% of automatic answers are wrong" in render_page(model="mnist", limit=1)


def test_unattainable_error_limit_is_reported(render_page):
    assert "No threshold qualifies" in render_page(model="titanic", limit=1)


def test_error_limit_is_not_guaranteed_with_ood_cases(render_page):
    html = render_page(model="mnist", limit=1, foreign=5)
    assert "<strong>There is no guarantee with out-of-distribution cases.</strong>" in html
    assert "<strong>With 95% confidence" not in html


def test_displayed_threshold_reproduces_review_count(render_page):
    text = extract_text(render_page(model="fashion"))
    threshold = re.search(r"if its top probability is at most ([\d.]+)%", text)[1]
    reviews = parse_number(re.search(r"Confidence threshold [\d,]+ ([\d,]+)", text)[1])
    confidence = load_pretrained_assessment("fashion").prediction.probabilities.max(axis=1)
    assert (100 * confidence <= float(threshold)).sum() == pytest.approx(int(reviews), rel=0.01)
