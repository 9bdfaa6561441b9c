"""Text training, as run in a job's subprocess, and the zip format of its result. It must not import Streamlit."""

import io
import os
import zipfile
from collections.abc import Callable
from typing import Any

from ecpc_core.models.checkpoints import load_predictor_zip, save_predictor_zip
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.storage import write_zip
from ecpc_core.tables.dependence.detection import SplitChoice
from ecpc_core.tables.reading import read_cells
from ecpc_core.texts.dataset import TextDataset
from ecpc_core.texts.encoder import DIRECTORY_VARIABLE
from ecpc_core.texts.notes import TextNotes
from ecpc_core.texts.training import select_encoder, train_on_dataset
from ecpc_ui.views.own_data.training_job import explain_split_error


def run_training(
    content: bytes,
    progress: Callable[..., None],
    *,
    target: str,
    text_column: str,
    seed: int,
    name: str,
    header: bool,
    split: dict[str, Any],
    exact_labels: bool | None,
    keep_copies: bool,
    encoder: str,
    encoder_directory: str,
    **file_options: str,
) -> bytes:
    """Train on a table's bytes. An empty ``encoder`` is chosen from the texts."""
    os.environ[DIRECTORY_VARIABLE] = encoder_directory  # the job's working directory differs from the server's
    progress("Reading the table")
    with explain_split_error():
        dataset = TextDataset.from_table(
            read_cells(content, header, encoding=file_options.get("encoding"), sheet=file_options.get("sheet")),
            target,
            [text_column],
            choice=SplitChoice(**split),
            keep_copies=keep_copies,
            exact_labels=exact_labels,
        )
    dataset.options["no_header"] = not header
    if not (spec := select_encoder(dataset, encoder or None)).has_local_files():
        progress(f"Downloading {spec.title} ({spec.megabytes} MB)")
        spec.fetch_files()
    training = train_on_dataset(dataset, spec, name, seed, progress)
    notes = TextNotes.from_training(dataset, training, [])
    return write_zip({"model": save_predictor_zip(training.predictor), "notes": notes.to_json()})


def unpack_result(result: bytes, name: str) -> tuple[Predictor, TextNotes]:
    with zipfile.ZipFile(io.BytesIO(result)) as archive:
        return load_predictor_zip(archive.read("model"), name), TextNotes.from_json(archive.read("notes"))
