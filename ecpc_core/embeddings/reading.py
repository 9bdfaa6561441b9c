"""Embeddings in NumPy files: one (n, d) array, with (n,) arrays of labels and other details beside it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecpc_core.embeddings.encoding import validate_embeddings
from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name, quote_values
from ecpc_core.tables.formats.decoding import Source, read_content
from ecpc_core.tables.formats.numpy_reading import CLASS_ARRAY_NAMES, is_npz, read_arrays

EMBEDDING_ARRAY_NAMES = ("embeddings", "embedding", "features", "vectors", "x")


@dataclass(frozen=True, eq=False)
class EmbeddingFile:
    """The (n, d) ``vectors`` of the array ``name``, the (n,) arrays as text ``columns``, and any ``class_names``."""

    name: str
    vectors: np.ndarray
    columns: pd.DataFrame
    class_names: list[str]

    @classmethod
    def read(cls, source: Source) -> EmbeddingFile:
        content = read_content(source)
        if not (content.startswith(b"\x93NUMPY") or (content.startswith(b"PK\3\4") and is_npz(content))):
            raise InputError("Embeddings are read from NumPy files. Save them with np.savez(path, embeddings=...).")
        arrays = read_arrays(content)
        wide = [name for name, array in arrays.items() if array.ndim > 1 and array.dtype.kind in "biuf"]
        named = [name for name in wide if normalize_name(name) in EMBEDDING_ARRAY_NAMES]
        if len(candidates := named or wide) != 1:
            raise InputError(f'Name one (n, d) array of numbers "embeddings". The arrays are {quote_values(arrays)}.')
        vectors = validate_embeddings(arrays.pop(candidates[0]))
        if not len(vectors):
            raise InputError("The file's array of embeddings has no rows.")
        lists = {name: _decode(array) for name, array in arrays.items() if array.ndim and array.size == len(array)}
        columns = {name: values for name, values in lists.items() if len(values) == len(vectors)}
        classes = [lists[name] for name in lists if name not in columns and normalize_name(name) in CLASS_ARRAY_NAMES]
        table = pd.DataFrame(columns, pd.RangeIndex(len(vectors), name="row"), dtype="str")
        return cls(candidates[0] or "embeddings", vectors, table, classes[0] if classes else [])

    def get_labels(self, column: str) -> pd.Series:
        """Return a column, with ``class_names`` in place of their indices."""
        names = {str(index): name for index, name in enumerate(self.class_names)}
        return self.columns[column].map(lambda label: names.get(label, label))


def _decode(array: np.ndarray) -> list[str]:
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in array.flat]
