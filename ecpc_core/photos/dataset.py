"""A labeled photo dataset. Classes come from directories, from a table, or from the file names, in that order."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.models.storage import WEIGHTS
from ecpc_core.photos.directory_layout import MIN_CLASS_SIZE, Directory, find_class_directories, get_part
from ecpc_core.photos.file_names import Part, is_generic_name, parse_class_name
from ecpc_core.photos.label_table import LabelTable, format_label_conflict, read_label_tables
from ecpc_core.photos.listing import MAX_STRAY_PHOTOS, Entry, Source, list_entries
from ecpc_core.photos.name_decoding import WESTERN_ENCODINGS

MAX_PHOTOS = 50_000
MAX_CLASSES = 200
MAX_TOTAL_BYTES = 50 * 10**9
MIN_NAMED_FRACTION = 0.8  # of the photos with a word in their name, which must belong to a class of usable size
LAYOUT_HINT = (
    "Put each class in its own folder (cats/1.jpg, dogs/1.jpg), start each file's name with its class (cat.1.jpg), or "
    "add a CSV file with the columns filename and label."
)


@dataclass(frozen=True, slots=True)
class Annotation:
    """What the dataset says about one photo.

    Attributes:
        class_name: The label.
        part: Where the user's own split puts it.
        directory: The path of its directory within its class, without split directories.
        columns: Its other cells in a label table.
    """

    class_name: str
    part: Part = ""
    directory: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PhotoDataset:
    """Photos with their (n,) class indices and annotations.

    ``skipped`` has one message for each other file, and ``notices`` says how an unusual layout was interpreted.
    """

    classes: tuple[str, ...]
    photos: list[Entry]
    labels: np.ndarray
    annotations: list[Annotation]
    skipped: list[str]
    notices: list[str]


@dataclass(frozen=True)
class _Labeling:
    """One interpretation of the files. ``skip_reason`` completes a sentence about a photo without a label."""

    pairs: list[tuple[Entry, Annotation]]
    counts: dict[str, int]
    skip_reason: str
    notice: str = ""
    tables: Sequence[Entry] = ()


def load_dataset(source: Source, target: str | None = None, encoding: str | None = None) -> PhotoDataset:
    """List ``source`` and label its photos; see ``list_entries`` and ``build_dataset``."""
    return build_dataset(list_entries(source, encoding), target, encoding)


def build_dataset(entries: Sequence[Entry], target: str | None = None, encoding: str | None = None) -> PhotoDataset:
    """Label the photos among ``entries``. ``target`` and ``encoding`` apply to a label table.

    Raises:
        InputError: There are fewer than two classes, a class is empty or too small, the labels are ambiguous, or a
            limit is exceeded.
    """
    if is_saved_model(entries):
        raise InputError("This is a saved model, not a set of photos. To use it, run ecpc predict with --model.")
    root = Directory(entries)
    _validate_limits(root.photos)
    labeling = _choose_labeling(root, target, encoding)
    classes = tuple(sorted(labeling.counts, key=lambda name: (normalize_name(name), name)))
    validate_classes({name: labeling.counts[name] for name in classes})
    indices = {name: index for index, name in enumerate(classes)}
    pairs = sorted(labeling.pairs, key=lambda pair: (indices[pair[1].class_name], pair[0].parts))
    photos, annotations = [photo for photo, _ in pairs], [annotation for _, annotation in pairs]
    _validate_parts(annotations)
    used = {id(entry) for entry in (*photos, *labeling.tables)}
    skipped = [
        f"{entry.name} {labeling.skip_reason if entry.is_photo else 'is not a photo'}."
        for entry in entries
        if entry.content and id(entry) not in used
    ]
    notices = [f"{labeling.notice}: {quote_values(classes)}."] if labeling.notice else []
    guesses = {photo.guessed_encoding for photo in photos} - {"", *WESTERN_ENCODINGS}
    if guesses and not all(map(str.isascii, classes)):
        notices.append(
            f"The names are not in Unicode, and were read as {min(guesses)}: {quote_values(classes)}. If that looks "
            "wrong, rename the folders or give --encoding."
        )
    labels = np.array([indices[annotation.class_name] for annotation in annotations])
    return PhotoDataset(classes, photos, labels, annotations, skipped, notices)


def is_saved_model(entries: Sequence[Entry]) -> bool:
    """Return whether ``entries`` are a checkpoint, as opposed to photos with perhaps a checkpoint among them."""
    has_weights = any(entry.parts[-1] == WEIGHTS for entry in entries)
    return has_weights and sum(entry.is_photo for entry in entries) <= MAX_STRAY_PHOTOS


def validate_classes(counts: dict[str, int], noun: str = "photos") -> None:
    """Raise ``InputError`` if the per-class ``counts`` do not allow training. ``noun`` names what was counted."""
    if not counts:
        raise InputError(f"The photos are in no class folders. {LAYOUT_HINT}")
    if len(counts) == 1:
        raise InputError(
            f"There is only one class, {quote_values(counts)}, and a model needs two or more. {LAYOUT_HINT}"
        )
    if len(counts) > MAX_CLASSES:
        raise InputError(f"There are {len(counts):,} classes, and the limit is {MAX_CLASSES}.")
    if empty := [name for name, count in counts.items() if not count]:
        raise InputError(f"There are no {noun} in {quote_values(empty)}. Add some, or remove the empty class.")
    if small := Counter({name: count for name, count in counts.items() if count < MIN_CLASS_SIZE}):
        details = ", ".join(f"{quote_value(name)} has {count}" for name, count in small.most_common(5))
        raise InputError(
            f"Each class needs at least {MIN_CLASS_SIZE} {noun}, and {details}. Add more, or remove the class."
        )


def _choose_labeling(root: Directory, target: str | None, encoding: str | None) -> _Labeling:
    by_directory = _label_by_directory(root)
    has_directories = len(by_directory.counts) > 1
    tables, errors = read_label_tables(root.entries, encoding)
    if has_directories and target is None:
        tables = [table for table in tables if _overrides_directories(table, by_directory)]
    if by_table := _label_by_table(tables, target):
        return by_table
    if target is not None:
        columns = quote_values(dict.fromkeys(name for table in tables for name in table.columns))
        hint = f"The columns are {columns}." if columns else "Without such a table, leave --target out."
        raise (
            errors[0] if errors else InputError(f"No table of these photos has a column {quote_value(target)}. {hint}")
        )
    # Directories such as images_1 and images_2 are batches, but 0 and 1 are classes.
    are_batches = all(is_generic_name(name) and any(map(str.isalpha, name)) for name in by_directory.counts)
    if (not has_directories or are_batches) and (by_name := _label_by_name(root.photos)):
        return by_name
    if errors and not has_directories:
        raise errors[0]
    return by_directory


def _label_by_directory(root: Directory) -> _Labeling:
    pairs, counts = [], Counter[str]()
    for item in find_class_directories(root):
        counts[item.name] += len(item.directory.photos)
        for photo in item.directory.photos:
            names = photo.parts[item.directory.depth : -1]
            pairs.append((photo, Annotation(item.name, item.part or get_part(names), _join_directory(names))))
    return _Labeling(pairs, counts, "is in no class folder")


def _overrides_directories(table: LabelTable, by_directory: _Labeling) -> bool:
    """Return whether the directories are batches or subjects, which the table's classes neither name nor follow."""
    if not table.label_columns and not all(map(is_generic_name, by_directory.counts)):
        return False
    directory_names = {id(photo): annotation.class_name for photo, annotation in by_directory.pairs}
    names = [directory_names.get(id(photo)) for photo in table.photos]
    if 2 * len(names) < len(directory_names):
        return False
    known_names = set(map(normalize_name, by_directory.counts))
    for values in (table.columns[name] for name in table.label_columns or table.columns):
        is_equivalent = len(set(zip(names, values, strict=True))) == len(set(names)) == len(set(values))
        is_named_alike = len(known_names) <= 2 * len(known_names & set(map(normalize_name, set(values))))
        if is_equivalent or is_named_alike:
            return False
    return True


def _label_by_table(tables: list[LabelTable], target: str | None) -> _Labeling | None:
    pairs: dict[int, tuple[Entry, Annotation]] = {}
    used_tables, sources = [], []
    for table in [table for table in tables if target or table.label_columns] or tables:
        if not (found := table.get_labels(target)):
            continue
        column, labels = found
        used_tables.append(table.entry)
        sources.append(f"column {quote_value(column)} of {table.entry.name}" if column else table.entry.name)
        for row, (photo, label, part) in enumerate(zip(table.photos, labels, table.get_parts(), strict=True)):
            if not label:
                continue
            cells = {name: values[row] for name, values in table.columns.items() if column and name != column}
            annotation = Annotation(label, part or get_part(photo.parts[:-1]), _join_directory(photo.parts[:-1]), cells)
            if (previous := pairs.setdefault(id(photo), (photo, annotation))[1].class_name) != label:
                raise InputError(format_label_conflict(photo, [previous, label]))
    if not pairs:
        return None
    counts = Counter(annotation.class_name for _, annotation in pairs.values())
    notice = f"Classes from {' and '.join(sources)}"
    return _Labeling(list(pairs.values()), counts, "has no label in the table", notice, used_tables)


def _label_by_name(photos: list[Entry]) -> _Labeling | None:
    names = [parse_class_name(photo.parts[-1]) for photo in photos]
    counts = Counter(filter(None, names))
    usable = {name: count for name, count in counts.items() if count >= MIN_CLASS_SIZE}
    if len(usable) < 2 or sum(usable.values()) < MIN_NAMED_FRACTION * counts.total():
        return None
    pairs = [
        (photo, Annotation(name, get_part(photo.parts[:-1]), _join_directory(photo.parts[:-1])))
        for photo, name in zip(photos, names, strict=True)
        if name in usable
    ]
    reason = f"is not named after a class with {MIN_CLASS_SIZE} or more photos"
    return _Labeling(pairs, usable, reason, "Classes from the file names")


def _join_directory(names: Sequence[str]) -> str:
    return "/".join(name for name in names if not get_part([name]))


def _validate_parts(annotations: list[Annotation]) -> None:
    """Reject a class that has no photo in the user's training part; its name is often a misspelling."""
    trained = {annotation.class_name for annotation in annotations if annotation.part != "held out"}
    if trained and (untrained := sorted({annotation.class_name for annotation in annotations} - trained)):
        raise InputError(
            f"There are validation or test photos of {quote_values(untrained)}, but no training photos. The training "
            f"classes are {quote_values(sorted(trained))}. Spell each class the same way everywhere, or remove it."
        )


def _validate_limits(photos: list[Entry]) -> None:
    if not photos:
        raise InputError(f"There are no photos in it. {LAYOUT_HINT}")
    if len(photos) > MAX_PHOTOS:
        raise InputError(f"There are {len(photos):,} photos, and the limit is {MAX_PHOTOS:,}. Use a sample.")
    if (size := sum(photo.size for photo in photos)) > MAX_TOTAL_BYTES:
        limit = MAX_TOTAL_BYTES // 10**9
        raise InputError(f"The photos unpack to {size / 1e9:,.1f} GB, and the limit is {limit} GB. Save them smaller.")
