"""The texts that accompany a trained model on its page."""

import json
from dataclasses import asdict, dataclass, replace

from ecpc_core.embeddings.training import LabelIssue
from ecpc_core.texts.dataset import TextDataset
from ecpc_core.texts.training import TextTraining


@dataclass(frozen=True)
class TextNotes:
    """The texts that a page displays with a model. They are never stored in a checkpoint.

    The field names, including those of ``LabelIssue``, are JSON keys of the stored example.

    Attributes:
        test_texts: The test texts, in the row order of ``test_set``.
        test_rows: Their row numbers in the table.
        label_issues: The most likely label errors, each with its text. ``row`` is the table's row number.
        stored_logits: The (K,) outputs for some other texts, which can then be displayed without the encoder.
    """

    test_texts: list[str]
    test_rows: list[int]
    label_issues: list[tuple[str, LabelIssue]]
    stored_logits: dict[str, list[float]]

    @classmethod
    def from_training(cls, dataset: TextDataset, training: TextTraining, stored_texts: list[str]) -> TextNotes:
        issues = [
            (dataset.texts[issue.row], replace(issue, row=int(dataset.rows.index[issue.row])))
            for issue in training.label_issues
        ]
        stored_logits = dict(zip(stored_texts, training.predictor.logits(stored_texts).tolist(), strict=True))
        test = training.split.test
        return cls([dataset.texts[row] for row in test], dataset.rows.index[test].tolist(), issues, stored_logits)

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def from_json(cls, content: bytes) -> TextNotes:
        values = json.loads(content)
        return cls(**values | {"label_issues": [(text, LabelIssue(**issue)) for text, issue in values["label_issues"]]})
