"""Lists of texts: the test texts by outcome, and suspected label errors. A click tries a text."""

import json
from collections.abc import Iterable
from html import escape

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.prediction import format_set
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_ui.components.blocks import Blocks, Html, render_caption, render_emphasis
from ecpc_ui.components.palette import MULTIPLE
from ecpc_ui.components.set_summary import get_outcome_color
from ecpc_ui.components.tabs import render_tabs
from ecpc_ui.views.own_data.row_tables import SELECTIONS, RowState, render_pager
from ecpc_ui.views.texts.session import MAX_TYPED_LENGTH, TextResult

PAGE_SIZE, MAX_LABELS, MAX_TEXT_LENGTH = 8, 4, 240
LABEL_ISSUES_HELP = (
    "For each of these texts, a model that was not trained on it prefers another label. Some may be mislabelled, and "
    "others are just hard. Correct only the wrong labels: without the hard texts, coverage will look better than it is."
)


def render_test_texts(result: TextResult, state: RowState, text_key: str) -> Blocks:
    """Render one page of the test texts in the selection ``state.cases``. A click sets the control ``text_key``."""
    labels, names = result.assessment.labels, list(map(result.format_name, result.predictor.classes))
    sets = compute_set_mask(result.assessment.prediction.p_values, state.alpha)
    sizes = sets.sum(axis=1)
    masks = {"missed": ~select_true_label(sets, labels), "several": sizes > 1, "empty": sizes == 0, "all": sizes >= 0}
    selection = state.cases or "missed"
    indices, pager = _paginate(np.flatnonzero(masks[selection]).tolist(), state.page)

    def format_details(index: int) -> str:
        color = get_outcome_color(sets[index], labels[index])
        set_html = render_emphasis(format_set(sets[index], names, MAX_LABELS), color).html
        return f"Row {result.notes.test_rows[index]:,}, labelled <b>{escape(names[labels[index]])}</b>. Set: {set_html}"

    items = [(result.notes.test_texts[index], format_details(index)) for index in indices]
    tabs = {key: f"{SELECTIONS[key]} ({mask.sum():,})" for key, mask in masks.items()}
    caption = "A text is missed if its set lacks the true label, so an empty set is a miss too. Click a text to try it."
    return [
        render_tabs("cases", tabs, selection, "pills"),
        render_caption(caption if items else f"At α = {state.alpha:g} there is no such test text."),
        _render_list(items, text_key, "test-texts"),
        pager,
    ]


def render_label_issues(result: TextResult, state: RowState, text_key: str) -> Blocks:
    if not result.notes.label_issues:
        return [render_caption("There are none: the model agrees with every label.")]
    names = list(map(result.format_name, result.predictor.classes))
    issues, pager = _paginate(result.notes.label_issues, state.page)
    items = [
        (
            text,
            f"Row {issue.row:,}, labelled <b>{escape(names[issue.label])}</b>. "
            f"It reads like {render_emphasis(names[issue.predicted], MULTIPLE).html}",
        )
        for text, issue in issues
    ]
    return [render_caption(LABEL_ISSUES_HELP), _render_list(items, text_key, "doubts-list"), pager]


def _paginate[T](items: list[T], page: int) -> tuple[list[T], Html | None]:
    page = min(page, page_count := max(-(-len(items) // PAGE_SIZE), 1))
    return items[(page - 1) * PAGE_SIZE :][:PAGE_SIZE], render_pager(page, page_count) if page_count > 1 else None


def _render_list(items: Iterable[tuple[str, str]], text_key: str, testid: str) -> Html:
    """Render a button for each (text, trusted HTML of its details)."""
    buttons = (
        f'<button type="button" data-set="{escape(json.dumps({text_key: text[:MAX_TYPED_LENGTH]}))}">'
        f'<span dir="auto">{escape(text[:MAX_TEXT_LENGTH])}{"…" * (len(text) > MAX_TEXT_LENGTH)}</span>'
        f"<small>{details}</small></button>"
        for text, details in items
    )
    return Html(f'<div class="text-list" data-testid="{testid}">{"".join(buttons)}</div>')
