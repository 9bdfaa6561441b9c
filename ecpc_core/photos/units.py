"""Detection of photos that belong together: copies of one source, one subfolder or name prefix, or a run of frames.

Names propose a grouping, and the features confirm it. Each confirmed grouping merges the units found so far.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ecpc_core.conformal.significance import examples_needed
from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.models.splitting import MIN_TEST_FRACTION, MIN_TRAIN_FRACTION
from ecpc_core.photos.dataset import Annotation
from ecpc_core.photos.feature_extraction import PhotoFeatures
from ecpc_core.photos.file_names import get_natural_key, parse_name_prefix, parse_source_name
from ecpc_core.photos.similarity import (
    Similarity,
    center_features,
    estimate_noise,
    measure_groups,
    measure_pairs,
    multiply_rows,
    normalize_rows,
    segment_sequence,
    sum_groups,
)

# The values of ``split_by``, besides a label table's columns -> the words that complete "Split by ...".
BASES = {
    "source": "source photo",
    "folder": "subfolder",
    "prefix": "the start of the file name",
    "frames": "runs of consecutive frames",
}
MIN_GROUP_SIMILARITY = 0.08  # with enough groups, splitting by them costs little
MIN_FEW_GROUPS_SIMILARITY = 0.2
MIN_UNIT_COUNT = 30  # the fewest units that leave 19 for calibration
MIN_PREFIXES_PER_CLASS = 3  # fewer prefixes are cameras or collections
# For consecutive photos. TrashNet's classes have mean similarities of 0 to 0.08.
MIN_FRAME_SIMILARITY, MIN_FRAME_QUARTILE, MIN_POSSIBLE_FRAME_SIMILARITY = 0.3, 0.45, 0.18
MAX_CALIBRATION_FRACTION = 1 - MIN_TRAIN_FRACTION - MIN_TEST_FRACTION
DISTANT_LAG = 16
RUN_THRESHOLDS = (0.3, 0.45, 0.6)  # fractions of the upper quartile of consecutive photos' similarity
MIN_CONTINUOUS_SIMILARITY = 0.2  # across the boundaries between runs
_ID_COLUMN = re.compile(r".*(\bid|patient|subject|person|participant|lesion|session|video|specimen|individual).*")


@dataclass(frozen=True)
class PhotoUnits:
    """A partition of the photos into units.

    Attributes:
        indices: (n,) consecutive unit indices. For runs of frames, they increase with time within a class.
        split_by: The value of ``split_by`` that gives the units; "" if every photo is its own unit.
        is_continuous: Whether the units are stretches of continuous recordings, and so resemble their neighbors.
        doubt: Why the units may or may not be real; "" if the evidence is clear.
    """

    indices: np.ndarray
    split_by: str = ""
    is_continuous: bool = False
    doubt: str = ""

    @property
    def count(self) -> int:
        return int(self.indices.max()) + 1

    @property
    def basis(self) -> str:
        return BASES.get(self.split_by, f"column {quote_value(self.split_by)}")


def list_columns(annotations: Sequence[Annotation]) -> list[str]:
    return list(dict.fromkeys(name for annotation in annotations for name in annotation.columns))


def resolve_split_by(split_by: str, columns: Sequence[str]) -> str:
    """Return the key of ``BASES`` or the label table's column that ``split_by`` names, or raise ``InputError``."""
    names = [*columns, *BASES]
    if name := next((name for name in names if normalize_name(name) == normalize_name(split_by)), None):
        return name
    raise InputError(f"For these photos, --split-by must be one of {quote_values(names)}; got {quote_value(split_by)}.")


class UnitDetector:
    """Finds the units of ``extracted``. Continuous recordings are cut into enough runs for ``alpha``, if possible."""

    def __init__(self, extracted: PhotoFeatures, alpha: float) -> None:
        self._extracted, self._alpha = extracted, alpha
        self._vectors = center_features(extracted.features, extracted.labels)
        self._columns = list_columns(extracted.annotations)

    def detect_units(self) -> PhotoUnits:
        """Return the units that the evidence supports, or with ``doubt`` set, those that it only suggests."""
        units, doubtful = self._source_units, None
        id_columns = [name for name in self._columns if _ID_COLUMN.fullmatch(normalize_name(name))]
        for split_by in (*id_columns, "folder", "prefix"):
            for merged, similarity in self._generate_groupings(units, split_by):
                if merged.count >= MIN_UNIT_COUNT and similarity.exceeds(MIN_GROUP_SIMILARITY):
                    units = merged
                elif not doubtful and similarity.exceeds(MIN_FEW_GROUPS_SIMILARITY) and self._is_plausible(merged):
                    doubt = (
                        f"The photos fall into only {merged.count} groups by {merged.basis}, and those in a group look "
                        "alike. That matters if new photos will come from other groups."
                    )
                    doubtful = replace(merged, doubt=doubt)
        if units is not self._source_units:
            return units
        return doubtful or self._detect_runs(units) or units

    def select_units(self, split_by: str) -> PhotoUnits:
        """Return the units by ``split_by``, whatever the evidence. Copies of one source always stay together."""
        split_by = resolve_split_by(split_by, self._columns)
        if split_by == "frames" and split_by not in self._columns:
            return self._find_runs(self._source_units)
        units = None
        for merged, similarity in self._generate_groupings(self._source_units, split_by, is_forced=True):
            units = merged if units is None or similarity.exceeds(MIN_GROUP_SIMILARITY) else units
        if units is None or units.count == len(self._vectors):
            raise InputError(
                f"The photos cannot be split by {quote_value(split_by)}: no two of them have the same one."
            )
        return units

    @cached_property
    def _source_units(self) -> PhotoUnits:
        units = PhotoUnits(np.arange(len(self._vectors)))
        for merged, similarity in self._generate_groupings(units, "source"):
            units = merged if similarity.exceeds(MIN_GROUP_SIMILARITY) else units
        return units

    def _is_plausible(self, units: PhotoUnits) -> bool:
        return units.split_by != "prefix" or units.count >= MIN_PREFIXES_PER_CLASS * len(self._extracted.classes)

    def _get_names(self, split_by: str) -> list[str]:
        """Return the name of each photo's group, or "" for a photo that is in none."""
        annotations, file_names = self._extracted.annotations, [photo.parts[-1] for photo in self._extracted.photos]
        if split_by in self._columns:
            return [item.columns.get(split_by, "") for item in annotations]
        if split_by == "folder":
            return [item.directory for item in annotations]
        names = map(parse_source_name if split_by == "source" else parse_name_prefix, file_names)
        return [name and f"{item.directory}/{name}" for item, name in zip(annotations, names, strict=True)]

    def _generate_groupings(
        self, units: PhotoUnits, split_by: str, is_forced: bool = False
    ) -> Iterator[tuple[PhotoUnits, Similarity]]:
        """Yield ever coarser groupings of ``units``, each with the similarity of the units that it newly merges.

        A name such as "1" may recur by chance in another split directory or class, so it is first qualified by both.
        """
        names, labels = self._get_names(split_by), self._extracted.labels.tolist()
        scopes = [(label, item.part) for label, item in zip(labels, self._extracted.annotations, strict=True)]
        for length in (0,) if split_by in self._columns else (2, 1, 0):
            keys = [
                (*scope[:length], name) if name else row
                for row, (scope, name) in enumerate(zip(scopes, names, strict=True))
            ]
            groups = _merge_units(units.indices, keys)
            if groups.max() + 1 < units.count or is_forced:
                similarity = measure_groups(self._average_vectors(units), groups)
                yield (merged := PhotoUnits(groups[units.indices], split_by)), similarity
                if is_forced or similarity.exceeds(MIN_GROUP_SIMILARITY):
                    units = merged
                is_forced = False

    def _average_vectors(self, units: PhotoUnits) -> np.ndarray:
        """Return each unit's mean direction. The rows are in the order of the unit indices."""
        is_trivial = np.array_equal(units.indices, np.arange(len(self._vectors)))
        return self._vectors if is_trivial else normalize_rows(sum_groups(self._vectors, units.indices))

    def _list_sequences(self, units: PhotoUnits) -> list[np.ndarray]:
        """Return the unit indices of each class, in the natural order of their file names."""
        photos, annotations, labels = self._extracted.photos, self._extracted.annotations, self._extracted.labels
        first_rows = np.unique(units.indices, return_index=True)[1]
        sequences = []
        for label in np.unique(labels[first_rows]):
            rows = first_rows[labels[first_rows] == label].tolist()
            names = {row: f"{annotations[row].directory}/{photos[row].parts[-1]}" for row in rows}
            if len(set(names.values())) < len(rows):  # the numbering restarts in each split directory
                names = {row: photos[row].name for row in rows}
            sequences.append(
                units.indices[[row for _, row in sorted((get_natural_key(names[row]), row) for row in rows)]]
            )
        return sequences

    def _detect_runs(self, units: PhotoUnits) -> PhotoUnits | None:
        vectors, sequences = self._average_vectors(units), self._list_sequences(units)
        noise, by_class = estimate_noise(vectors), [_compare_at_lag(vectors[sequence], 1) for sequence in sequences]
        pooled = np.concatenate(by_class)
        for adjacent in (pooled, *by_class):
            is_similar = measure_pairs(adjacent, noise).exceeds(MIN_FRAME_SIMILARITY)
            if is_similar and np.quantile(adjacent, 0.75) >= MIN_FRAME_QUARTILE:
                return self._find_runs(units)
        # Sorting by subtype or by collection also makes neighbors alike, but distant photos almost as much.
        distant = np.concatenate([_compare_at_lag(vectors[sequence], DISTANT_LAG) for sequence in sequences])
        if measure_pairs(pooled - max(measure_pairs(distant, noise).mean, 0), noise).exceeds(
            MIN_POSSIBLE_FRAME_SIMILARITY
        ):
            doubt = "Photos with consecutive names look somewhat alike, as if they were taken in bursts."
            return replace(self._find_runs(units), doubt=doubt)
        return None

    def _find_runs(self, units: PhotoUnits) -> PhotoUnits:
        """Cut each class's sequence into runs: the longest that give enough units, or else the longest."""
        vectors, sequences = self._average_vectors(units), self._list_sequences(units)
        by_class = [_compare_at_lag(vectors[sequence], 1) for sequence in sequences]
        levels = [
            max(float(np.quantile(values, 0.75)), MIN_FRAME_QUARTILE) if len(values) else 1 for values in by_class
        ]
        candidates = []
        for fraction in RUN_THRESHOLDS:
            runs, boundaries, offset = np.empty(units.count, int), [], 0
            for sequence, adjacent, level in zip(sequences, by_class, levels, strict=True):
                indices = segment_sequence(vectors[sequence], fraction * level)
                runs[sequence], offset = offset + indices, offset + int(indices[-1]) + 1
                boundaries += adjacent[np.diff(indices) > 0].tolist()
            is_continuous = bool(boundaries) and float(np.mean(boundaries)) >= MIN_CONTINUOUS_SIMILARITY
            candidates.append(PhotoUnits(runs[units.indices], "frames", is_continuous))
            # Separate bursts are never cut further, because their pieces would not be independent.
            if MAX_CALIBRATION_FRACTION * offset >= examples_needed(self._alpha) + 1 or not is_continuous:
                return candidates[-1]
        return candidates[0]


def _compare_at_lag(vectors: np.ndarray, lag: int) -> np.ndarray:
    return multiply_rows(vectors[:-lag], vectors[lag:])


def _merge_units(units: np.ndarray, keys: Sequence[Hashable]) -> np.ndarray:
    """Return a group index for each unit, so that units which have photos with equal ``keys`` share a group."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    first_units: dict[Hashable, int] = {}
    others = [first_units.setdefault(key, unit) for key, unit in zip(keys, units.tolist(), strict=True)]
    count = int(units.max()) + 1
    return connected_components(csr_array((np.ones(len(units)), (units, others)), (count, count)), directed=False)[1]
