"""Photo galleries: the test photos by outcome, and suspected label errors."""

from html import escape

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.prediction import format_set
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_ui.components.actions import Button, ButtonRow, RemovableGallery
from ecpc_ui.components.blocks import Blocks, Html, Thumbnail, render_caption, render_gallery, render_heading
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import EMPTY, ERROR, MULTIPLE, SINGLE
from ecpc_ui.views.photos.inference_view import PhotoState
from ecpc_ui.views.photos.session import PhotoResult, PhotoSession

MAX_THUMBNAILS, MAX_LABELS = 9, 3
LABEL_ISSUES_HELP = (
    "For each of these photos, a model that was not trained on it prefers another label. Some may be mislabelled, and "
    "others are just hard."
)
REMOVAL_HELP = (
    "Remove only the mislabelled ones: without the hard photos, coverage will look better than it is on new photos."
)


def render_outcomes(result: PhotoResult, alpha: float) -> Blocks:
    """Partition the test photos into four galleries by the outcome of their sets."""
    classes, labels = result.assessment.classes, result.assessment.labels
    sets = compute_set_mask(result.assessment.prediction.p_values, alpha)
    sizes, covered = sets.sum(axis=1), select_true_label(sets, labels)
    groups = {
        "One label, right": (covered & (sizes == 1), SINGLE),
        "Several, one right": (covered & (sizes > 1), MULTIPLE),
        "Empty set": (sizes == 0, EMPTY),
        "Missed": (~covered & (sizes > 0), ERROR),
    }

    def render_group(title: str) -> str:
        rows, color = np.flatnonzero(groups[title][0]).tolist(), groups[title][1]
        tiles = [
            Thumbnail(
                result.get_thumbnail(result.notes.test_photos[row]),
                [classes[labels[row]], format_set(sets[row], classes, MAX_LABELS)],
                color,
                values={PhotoState.photo.key: str(row)},
            )
            for row in rows[:MAX_THUMBNAILS]
        ]
        return render_gallery(tiles, f"{title}: {len(rows):,} ({format_percent(len(rows) / len(labels))})").html

    return [
        render_heading(f"The {len(labels):,} test photos at α = {alpha:g}"),
        render_caption(
            "Each photo shows its true label and its set. In the first two groups the set contains the true label, and "
            f"in the other two it does not. Move α to regroup them, or click a photo to try it. Each group shows up to "
            f"{MAX_THUMBNAILS}."
        ),
        Html(f'<div class="outcomes-of-photos" data-testid="outcomes">{"".join(map(render_group, groups))}</div>'),
    ]


def render_label_issues(result: PhotoResult, session: PhotoSession | None) -> Blocks:
    """Render the suspected label errors. With a ``session``, each can be removed from its photos."""
    classes, heading = result.assessment.classes, render_heading("The most doubtful labels")
    if not result.notes.doubts:
        return [heading, render_caption("There are none: the model agrees with every photo's label.")]
    issues = [issue for issue in result.notes.doubts if not (session and issue.name in session.removed_photos)]
    tiles = [
        Thumbnail(
            result.get_thumbnail(issue.name),
            [classes[issue.label], f"or {classes[issue.rival]}?", issue.name.rpartition("/")[2]],
            removal_name=issue.name if session else "",
        )
        for issue in issues
    ]
    if session is None:
        gallery = Html(f'<div data-testid="doubts">{render_gallery(tiles).html}</div>')
        return [heading, render_caption(LABEL_ISSUES_HELP), gallery]
    removed_count = len(result.notes.doubts) - len(issues)
    status = render_caption(
        f"You removed {removed_count} photo{'s' * (removed_count > 1)} after this model was trained."
    )
    retrain = Button("Train again", session.start_training, primary=True)
    return [
        heading,
        render_caption(f"{LABEL_ISSUES_HELP} {REMOVAL_HELP}"),
        RemovableGallery("doubts", tiles, session.remove_doubtful_photo) if tiles else None,
        ButtonRow([retrain, status]) if removed_count else None,
    ]


def render_skipped_files(result: PhotoResult, max_lines: int = 200) -> Html:
    lines = result.notes.left_out
    visible = [*lines[:max_lines], *[f"And {len(lines) - max_lines:,} more."] * (len(lines) > max_lines)]
    return Html(f'<div class="words"><ul>{"".join(f"<li>{escape(line)}</li>" for line in visible)}</ul></div>')
