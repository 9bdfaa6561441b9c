"""The photo upload form and the training progress."""

import base64
from functools import partial
from itertools import islice, zip_longest

from ecpc_core.io.images import MAX_PIXELS
from ecpc_core.photos import backbone
from ecpc_core.photos.dataset import MAX_CLASSES, MAX_PHOTOS
from ecpc_core.photos.directory_layout import MIN_CLASS_SIZE
from ecpc_ui.components.actions import Button, ButtonRow, FileUpload, Form, RemovableGallery, Selection
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Row,
    Thumbnail,
    render_caption,
    render_gallery,
    render_heading,
    render_note,
    render_progress,
    render_table,
)
from ecpc_ui.components.controls import Choice, Text
from ecpc_ui.components.directives import Poll
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import ERROR
from ecpc_ui.views.photos.session import PhotoSession
from ecpc_ui.views.photos.training_job import SPLIT_LABEL, list_split_choices
from ecpc_ui.views.photos.uploads import ClassUpload, prepare_dataset_file, read_class_photos

MAX_ZIP_BYTES = 500_000_000
CLASSES_PER_ROW, THUMBNAILS_PER_PAGE = 3, 60
UPLOAD_LABEL = "A folder or zip of labelled photos, or a saved model"
UPLOAD_HELP = (
    "Use one folder per class, put the class in each file's name, or add a CSV file of labels. "
    f"Aim for 100 photos per class; the minimum is {MIN_CLASS_SIZE}. A fifth of the photos are set aside for "
    "calibration, so α = 0.05 needs about 100 in total, and α = 0.01 about 500. The limits are "
    f"{MAX_PHOTOS:,} photos of up to {MAX_PIXELS // 10**6} million pixels each, in {MAX_CLASSES} classes."
)
IMAGE_TYPES = "image/*,.heic,.heif"


def render_upload_form(session: PhotoSession) -> Blocks:
    if session.job:
        previews = [Thumbnail(base64.b64decode(image), [name]) for name, image in session.job.details.get("seen", [])]
        return [
            render_progress(session.job.stage, session.job.fraction),
            render_gallery(previews, "Just read", 96) if previews else None,
            ButtonRow([Button("Stop", session.stop_job)]),
            Poll(0.3),
        ]
    has_backbone = backbone.find_local_weights() is not None
    files = [session.upload.name] if session.upload else []
    label = "Train" if has_backbone else "Download and train"
    train_button = Button(label, session.start_training, primary=True, key="train")
    # No `accept` filter: datasets also consist of label tables, project files and a model's files.
    selection = Selection(session.accept_files, prepare_dataset_file)
    drop = FileUpload(
        "zip",
        UPLOAD_LABEL,
        selection,
        max_bytes=MAX_ZIP_BYTES,
        directories=True,
        files=files,
        on_remove=session.clear_upload,
    )
    buttons = ButtonRow([train_button, None if session.upload else Button("Add a class", session.add_class)])
    split_menu = Choice(SPLIT_LABEL, session.split, list_split_choices(session.columns), key="split")
    notice = None if has_backbone else render_note(backbone.DOWNLOAD_NOTICE)
    footer = [buttons, notice, Form("photo-split", [split_menu], session.choose_split)]
    return [
        render_note(escape_markdown(session.error_message), ERROR) if session.error_message else None,
        drop,
        *([*footer, _render_class_counts(session)] if session.upload else [*_render_classes(session), *footer]),
        render_caption(UPLOAD_HELP),
    ]


def _render_class_counts(session: PhotoSession) -> Html:
    rows = [(name, f"{count:,}") for name, count in session.class_counts.items()]
    title = f"{sum(session.class_counts.values()):,} photos in {len(rows)} classes"
    return render_table(["Class", "Photos"], rows, title)


def _render_classes(session: PhotoSession) -> Blocks:
    columns = [_render_class(session, upload) for upload in session.classes]
    rows = zip_longest(*[iter(columns)] * min(CLASSES_PER_ROW, len(columns)))
    return [render_heading("Or add photos class by class"), *(Row(row) for row in rows)]


def _render_class(session: PhotoSession, upload: ClassUpload) -> Blocks:
    def rename_class(changes: dict[str, str]) -> None:
        session.rename_class(upload, changes.get(key, upload.name))

    key, count = f"class-{upload.number}", len(upload.photos)
    label = f"{count:,} photo{'s' * (count != 1)}" if count else "Photos of this class"
    selection = Selection(partial(session.add_class_photos, upload), read_class_photos)
    prompt = "Remove this class and its photos?" if count else ""
    remove = Button(
        "Remove this class", partial(session.remove_class, upload), key=f"remove-{upload.number}", confirm=prompt
    )
    return [
        Form(f"name-{upload.number}", [Text("Class", upload.name, max_length=60, key=key)], rename_class),
        FileUpload(key, label, selection, max_bytes=MAX_ZIP_BYTES, accept=f"{IMAGE_TYPES},.zip", directories=True),
        *(_render_thumbnails(session, upload) if count else []),
        ButtonRow([remove]) if count or len(session.classes) > 2 else None,
    ]


def _render_thumbnails(session: PhotoSession, upload: ClassUpload) -> Blocks:
    """Render one page of the class's photos, newest first."""
    last_page = (len(upload.photos) - 1) // THUMBNAILS_PER_PAGE
    page = min(upload.page, last_page)
    start = page * THUMBNAILS_PER_PAGE
    visible = islice(reversed(upload.photos.items()), start, start + THUMBNAILS_PER_PAGE)
    thumbnails = [Thumbnail(photo.thumbnail, removal_name=name) for name, photo in visible]
    gallery = RemovableGallery(f"photos-{upload.number}", thumbnails, partial(session.remove_class_photo, upload))

    def render_page_button(label: str, target: int) -> Button:
        set_page = partial(setattr, upload, "page", target)
        return Button(label, set_page, key=f"{label}-{upload.number}", disabled=not 0 <= target <= last_page)

    position = render_caption(f"{start + 1:,} to {start + len(thumbnails):,}")
    pager = ButtonRow([render_page_button("Newer", page - 1), position, render_page_button("Older", page + 1)])
    return [gallery, pager if last_page else None]
