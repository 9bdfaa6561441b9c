"""The model type for texts. Only prediction needs the encoder; loading and assessment do not."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ecpc_core.embeddings.model_type import build_head, describe_split, get_ood_logits, validate_head
from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import FileSource, ModelType, OodInput, TableReader
from ecpc_core.models.spec import ModelSpec
from ecpc_core.models.splitting import STRATIFIED_ALPHA
from ecpc_core.tables.formats.decoding import decode_text, read_content
from ecpc_core.tables.free_text import list_text_columns
from ecpc_core.tables.inference import RowAnswers
from ecpc_core.tables.reading import find_column, find_optional_column, load_table
from ecpc_core.texts.dataset import MAX_TEXTS, join_columns, validate_texts
from ecpc_core.texts.encoder import ENCODERS, WIDTH, EncoderSpec, load_encoder


class TextInputs(msgspec.Struct):
    """The manifest's ``inputs`` section. ``truncated`` counts the dataset's texts that exceeded the length limit."""

    encoder: str
    encoder_sha256: str
    columns: list[str]
    truncated: int = 0


def get_encoder_spec(spec: ModelSpec) -> EncoderSpec:
    """Return the encoder that the model was trained on; raise ``LookupError`` or ``ValueError`` if it is unknown."""
    inputs = msgspec.convert(spec.inputs, TextInputs)
    encoder = ENCODERS[inputs.encoder]
    if inputs.encoder_sha256 != (expected := encoder.checksums[encoder.weights_file]):
        raise ValueError(f"inputs.encoder_sha256 must be {expected!r}; got {inputs.encoder_sha256!r}.")
    return encoder


def format_length_limit(encoder: EncoderSpec) -> str:
    return f"the first {encoder.max_tokens} tokens (about {round(0.7 * encoder.max_tokens, -1):.0f} words)"


def predict_text_table(
    predictor: Predictor,
    source: FileSource | pd.DataFrame,
    header: bool | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    scale: str | None = None,
) -> RowAnswers:
    """Predict the text in each row of a table. The arguments are those of ``answer_rows``."""
    if scale:
        raise InputError("A scale applies only to a calibration of another model's predictions.")
    spec = predictor.spec
    header = not spec.provenance.options.get("no_header") if header is None else header
    lines = _read_lines(source, spec, encoding)
    rows = load_table(source, header, encoding=encoding, sheet=sheet) if lines is None else lines
    if len(rows) > MAX_TEXTS:
        raise InputError(f"The table has {len(rows):,} texts, and the limit is {MAX_TEXTS:,}. Split the file.")
    label = find_optional_column(rows, spec.provenance.target)
    columns = _find_text_columns(rows.drop(columns=[label] if label else []), spec)
    encoder = get_encoder_spec(spec)
    embeddings, truncated_count = load_encoder(encoder).embed(join_columns(rows, columns))
    from ecpc_core.evidential.inference import compute_logits  # deferred: it imports torch

    assert predictor.network
    answers = RowAnswers(predictor, rows, compute_logits(predictor.network, embeddings), label, " + ".join(columns))
    if truncated_count:
        answers.input_note = f"{truncated_count:,} of the texts were cut to {format_length_limit(encoder)}"
    return answers


def _read_lines(source: FileSource | pd.DataFrame, spec: ModelSpec, encoding: str | None) -> pd.DataFrame | None:
    """Return a .txt file with one text in each line as a table, or None if it has a header or is another source."""
    if isinstance(source, bytes | pd.DataFrame) or Path(source).suffix.lower() != ".txt":
        return None
    lines = decode_text(read_content(source), encoding)[0].decode().removeprefix("\ufeff").splitlines()
    names = msgspec.convert(spec.inputs, TextInputs).columns
    if (
        len(names) > 1
        or not any(map(str.strip, lines))
        or find_optional_column(re.split('[,;\t"]', lines[0]), names[0])
    ):
        return None
    return pd.Series({row: line for row, line in enumerate(lines, 1) if line.strip()}, name=names[0]).to_frame()


def _find_text_columns(rows: pd.DataFrame, spec: ModelSpec) -> list[str]:
    """Return the model's columns or, if it reads one that the table lacks, the table's only column of text."""
    names = msgspec.convert(spec.inputs, TextInputs).columns
    if len(names) == 1 and not find_optional_column(rows, names[0]):
        if len(candidates := list(rows) if rows.shape[1] == 1 else list_text_columns(rows)) != 1:
            raise InputError(f"Name the column of texts {quote_value(names[0])}. The columns are {quote_values(rows)}.")
        return candidates
    return [find_column(rows, name) for name in names]


def _make_encoder(spec: ModelSpec) -> Callable[[Any], np.ndarray]:
    encoder = get_encoder_spec(spec)

    def encode(inputs: Any) -> np.ndarray:
        is_table = isinstance(inputs, pd.DataFrame)
        texts = join_columns(inputs, _find_text_columns(inputs, spec)) if is_table else validate_texts(inputs)
        return load_encoder(encoder).embed(texts)[0]

    return encode


def _describe(predictor: Predictor) -> dict[str, str]:
    inputs, encoder = msgspec.convert(predictor.spec.inputs, TextInputs), get_encoder_spec(predictor.spec)
    return describe_split(predictor, "texts") | {
        "Texts and labels": f"{quote_values(inputs.columns)} and {quote_value(predictor.spec.provenance.target)}",
        "Long texts": f"{inputs.truncated:,} were cut to {format_length_limit(encoder)}" if inputs.truncated else "",
        "Model": f"An evidential head on a frozen {encoder.title} (checksum {inputs.encoder_sha256[:12]})",
    }


def _validate(predictor: Predictor) -> None:
    validate_head(predictor, WIDTH)
    if not len(get_ood_logits(predictor)):
        raise ValueError("A text model needs at least one row of foreign_logits; got 0.")


TEXTS_MODEL_TYPE: ModelType[Predictor] = ModelType(
    input_description="texts",
    default_alpha=STRATIFIED_ALPHA,
    reader=TableReader(predict_text_table, "TEXTS.csv"),
    build_encoder=_make_encoder,
    build_network=lambda spec: build_head(spec, WIDTH),
    describe_model=_describe,
    ood_input=OodInput("unrelated requests to a voice assistant", get_ood_logits),
    validate_model=_validate,
)
