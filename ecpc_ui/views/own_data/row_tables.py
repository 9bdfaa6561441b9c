"""Tables of uploaded rows: previews, downloads, and the paginated browser of prediction sets."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ecpc_core.conformal.prediction import format_set
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.tables.formats.decoding import WORKBOOK_FORMAT
from ecpc_core.tables.formats.labels import UNLABELLED
from ecpc_core.tables.formats.xlsx_writing import iter_xlsx_chunks
from ecpc_core.tables.inference import RowSets
from ecpc_core.tables.writing import iter_csv_chunks
from ecpc_ui.components.actions import ButtonRow, Download
from ecpc_ui.components.blocks import Blocks, Html, render_caption, render_emphasis, render_table
from ecpc_ui.components.controls import Choice, Number, make_alpha_slider
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import get_size_color
from ecpc_ui.components.panel import State
from ecpc_ui.components.set_summary import get_outcome_color
from ecpc_ui.components.tabs import render_control_button, render_tabs

PREVIEW_ROW_COUNT, PAGE_SIZE, MAX_COLUMNS, MAX_LABELS, MAX_CELL_LENGTH = 3, 12, 14, 6, 160
SELECTIONS = {"missed": "Missed", "several": "Several labels", "empty": "Empty", "all": "All"}
SELECTION_DESCRIPTIONS = {
    "missed": "the true label is not in the set",
    "several": "the set has several labels",
    "empty": "no label fits",
    "all": "in the file's order",
}


class RowState(State):
    """The controls of the row browser. A blank ``cases`` selects the default for the data."""

    alpha = make_alpha_slider(persist=True)
    cases = Choice("Cases", "", {"": "", **SELECTIONS}, private=True)
    page = Number("Page", 1, 1, 10**7, private=True)


def render_input_description(rows: pd.DataFrame, description: str) -> Html:
    """Render how the file was read, starting with the sheet or encoding unless it was plain UTF-8."""
    return render_caption(escape_markdown(". ".join(filter(None, [rows.attrs.get("form"), description])) + "."))


def render_template(cells: pd.DataFrame) -> Html:
    visible = cells.iloc[:PREVIEW_ROW_COUNT]
    return _render_table(list(visible), [list(map(_format_cell, row)) for row in visible.to_numpy()], "The template")


def render_preview(cells: pd.DataFrame, filename: str) -> Html:
    visible = cells.iloc[:PREVIEW_ROW_COUNT, :MAX_COLUMNS]
    suffix = f", with {MAX_COLUMNS} of its {cells.shape[1]:,} columns" if cells.shape[1] > MAX_COLUMNS else ""
    rows = [[f"{row:,}", *map(_format_cell, values)] for row, *values in visible.itertuples()]
    return _render_table(["Row", *visible], rows, f"The first rows of {filename}{suffix}")


def render_table_download(
    label: str, stem: str, source_rows: pd.DataFrame, iterate_chunks: Callable[[RowState], Iterable[pd.DataFrame]]
) -> Download[RowState]:
    """Render a download that is a workbook if ``source_rows`` came from one, and otherwise CSV."""
    if source_rows.attrs.get("form", "").endswith(WORKBOOK_FORMAT):
        return Download(f"{label} (Excel)", f"{stem}.xlsx", lambda state: iter_xlsx_chunks(iterate_chunks(state)))
    return Download(f"{label} (CSV)", f"{stem}.csv", lambda state: iter_csv_chunks(iterate_chunks(state)))


def render_row_browser(
    sets: RowSets, state: RowState, leading_columns: Sequence[str], stem: str, default_selection: str = "missed"
) -> Blocks:
    """Render one page of the rows in a selection, with ``leading_columns`` before the file's other columns."""
    alpha, labelled = state.alpha, bool((sets.true_classes != UNLABELLED).any())
    filters: dict[str, Any] = {key: None if key == "all" else key for key in SELECTIONS if labelled or key != "missed"}
    matches = {key: np.flatnonzero(sets.select_rows(alpha, row_filter)) for key, row_filter in filters.items()}
    selection = state.cases if state.cases in matches else default_selection
    indices = matches[selection]
    page_count = max(-(-len(indices) // PAGE_SIZE), 1)
    page = min(state.page, page_count)
    visible = indices[(page - 1) * PAGE_SIZE :][:PAGE_SIZE].tolist()

    columns = list(dict.fromkeys([*leading_columns, *sets.rows]))[:MAX_COLUMNS]
    causes = sets.extra_columns.get("unfamiliar")
    notes = [causes] if causes is not None and any(causes[visible]) else []
    records = sets.rows.iloc[visible][columns].itertuples()
    rows = [
        [f"{row:,}", _render_set(sets, index, alpha), *map(_format_cell, [*(note[index] for note in notes), *values])]
        for index, (row, *values) in zip(visible, records, strict=True)
    ]
    tab_labels = {key: f"{SELECTIONS[key]} ({len(matched):,})" for key, matched in matches.items()}
    header = ["Row", "Prediction set", *(["Unfamiliar in"] if notes else []), *(name or "index" for name in columns)]
    description, only = SELECTION_DESCRIPTIONS[selection], filters[selection]
    download = render_table_download("These rows", stem, sets.rows, lambda state: sets.iter_chunks(state.alpha, only))
    placeholder = render_caption(f"At α = {alpha:g} there is no row for which {description}.")
    return [
        ButtonRow([render_tabs("cases", tab_labels, selection, "pills"), download if rows else None]),
        _render_table(header, rows, f"{SELECTIONS[selection]}: {description}") if rows else placeholder,
        render_pager(page, page_count) if page_count > 1 else None,
    ]


def _render_set(sets: RowSets, index: int, alpha: float) -> Html:
    set_mask, true_label = compute_set_mask(sets.p_values[index], alpha), sets.true_classes[index]
    color = get_outcome_color(set_mask, true_label) if true_label >= 0 else get_size_color(int(set_mask.sum()))
    return render_emphasis(format_set(set_mask, sets.classes, MAX_LABELS), color)


def render_pager(page: int, page_count: int) -> Html:
    previous_button = render_control_button("← Back", {"page": page - 1}, " disabled" * (page == 1))
    next_button = render_control_button("Next →", {"page": page + 1}, " disabled" * (page == page_count))
    position = f'<span class="caption">Page {page:,} of {page_count:,}</span>'
    return Html(f'<div class="pills">{previous_button}{position}{next_button}</div>')


def _render_table(header: Sequence[str], rows: list[list[Any]], title: str) -> Html:
    return Html(f'<div class="file-rows">{render_table(list(map(_format_cell, header)), rows, title).html}</div>')


def _format_cell(value: Any) -> str:
    text = "" if pd.isna(value) else str(value)
    return f"{text[:MAX_CELL_LENGTH]}…" if len(text) > MAX_CELL_LENGTH else text
