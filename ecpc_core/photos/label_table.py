"""Reading of photos' classes from a table that names their files, such as ``labels.csv``."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ecpc_core.errors import InputError, MissingHeaderError
from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.photos.file_names import Part, parse_split_name, remove_extension
from ecpc_core.photos.listing import Entry
from ecpc_core.photos.name_decoding import is_decodable

MAX_TABLES, MAX_TABLE_BYTES, MAX_TABLE_CELLS = 8, 20 * 2**20, 2_000_000
SAMPLED_ROWS = 1000
MIN_MATCHES = 5
MAX_EQUAL_NAMES = 400  # photos of one name, in different directories, that are compared with a cell
_TABLE_NAME = re.compile(r"(?!.*submission).*\.(csv|tsv|jsonl)|.*(label|class|train|val|test).*\.txt", re.IGNORECASE)
_LABEL_COLUMN = re.compile(
    r"(true )?(labels?|class(es)?|category|target|choice|dx|diagnosis|species|breed)( ?(name|id))?"
)
_SPLIT_COLUMN = re.compile(r"split|set|subset|data ?set|partition")

type Columns = dict[str, list[str]]


@dataclass(frozen=True)
class LabelTable:
    """The rows of a table that name a photo: ``photos[i]`` has the value ``columns[name][i]``."""

    entry: Entry
    photos: list[Entry]
    columns: Columns

    @property
    def label_columns(self) -> list[str]:
        """The columns whose name, such as ``label``, says that they hold classes."""
        return [name for name in self.columns if _LABEL_COLUMN.fullmatch(normalize_name(name))]

    def get_parts(self) -> list[Part]:
        """Return each row's part, from a column such as ``split`` or else from the table's name."""
        for name, values in self.columns.items():
            if _SPLIT_COLUMN.fullmatch(normalize_name(name)):
                return [parse_split_name(value)[0] for value in values]
        return [parse_split_name(remove_extension(self.entry.parts[-1]))[0]] * len(self.photos)

    def get_labels(self, target: str | None) -> tuple[str, list[str]] | None:
        """Return the name and values of the class column, or None if the table has none.

        Raises:
            InputError: Several columns could hold the classes, and ``target`` is None.
        """
        if target is not None:
            names = [name for name in self.columns if normalize_name(name) == normalize_name(target)]
        else:
            names = [name for name in self.columns if not _SPLIT_COLUMN.fullmatch(normalize_name(name))]
            if len(names) > 1 and (decoded := self._decode_one_hot(names)):
                return "", decoded
            names = self.label_columns or [
                name for name in names if 2 * len(set(self.columns[name])) <= len(self.photos)
            ]
        if len(names) > 1 and not self._are_equivalent(names):
            raise InputError(
                f"Several columns of {self.entry.name} could hold the classes: {quote_values(names)}. Name one with "
                "--target, or delete the others."
            )
        names.sort(key=lambda name: all(map(str.isdigit, self.columns[name])))  # prefer names to codes
        return (names[0], self.columns[names[0]]) if names else None

    def _are_equivalent(self, names: list[str]) -> bool:
        count = len(set(zip(*(self.columns[name] for name in names), strict=True)))
        return all(len(set(self.columns[name])) == count for name in names)

    def _decode_one_hot(self, names: list[str]) -> list[str] | None:
        if any(not set(self.columns[name]) <= {"0", "1", "0.0", "1.0"} for name in names):
            return None
        labels = []
        for row, photo in enumerate(self.photos):
            if len(active := [name for name in names if self.columns[name][row][0] == "1"]) > 1:
                raise InputError(format_label_conflict(photo, active))
            labels.append(active[0] if active else "")
        return labels


def format_label_conflict(photo: Entry, labels: Sequence[str]) -> str:
    return f"The photo {quote_value(photo.name)} has the labels {quote_values(labels)}, and can have only one."


def read_label_tables(entries: Sequence[Entry], encoding: str | None) -> tuple[list[LabelTable], list[InputError]]:
    """Return the tables that have a column of the photos' names, and the errors of the unreadable ones."""
    candidates = [entry for entry in entries if entry.content and _TABLE_NAME.fullmatch(entry.parts[-1])]
    tables, errors = [], []
    index = _PhotoIndex([entry for entry in entries if entry.is_photo] if candidates else [])
    for entry in sorted(candidates, key=lambda entry: len(entry.parts))[:MAX_TABLES]:
        try:
            table = _read_table(entry, index, encoding)
        except InputError as error:
            errors.append(InputError(f"{entry.name} cannot be used for labels. {error}"))
        else:
            tables += [table] if table else []
    return tables, errors


class _PhotoIndex:
    """Finds the photo that a cell names, by path or file name, with or without the extension."""

    def __init__(self, photos: Sequence[Entry]) -> None:
        self._by_stem: dict[str, list[Entry]] = {}
        for photo in photos:
            self._by_stem.setdefault(remove_extension(photo.parts[-1]), []).append(photo)

    def find_photo(self, cell: str, table: Entry) -> Entry | None:
        """Break ties by the cell's path, then by the table's directory, then by the split in the table's name."""
        parts = tuple(cell.replace("\\", "/").split("/"))
        photos = self._by_stem.get(remove_extension(parts[-1])) or self._by_stem.get(parts[-1], [])
        if len(photos) < 2:
            return photos[0] if photos else None
        table_part = parse_split_name(remove_extension(table.parts[-1]))[0] or "train"

        def rank_photo(photo: Entry) -> tuple[int, bool, int, bool]:
            has_part = any(parse_split_name(name)[0] == table_part for name in photo.parts[:-1])
            path_overlap = _count_common(parts[-2::-1], photo.parts[-2::-1])
            return path_overlap, photo.parts[-1] == parts[-1], _count_common(table.parts, photo.parts), has_part

        *_, second, best = sorted(photos[:MAX_EQUAL_NAMES], key=rank_photo)
        return best if rank_photo(best) > rank_photo(second) else None


def _count_common(first: Sequence[str], second: Sequence[str]) -> int:
    """Return the length of the common prefix."""
    return next(
        (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


def _read_table(entry: Entry, index: _PhotoIndex, encoding: str | None) -> LabelTable | None:
    if entry.size > MAX_TABLE_BYTES:
        raise InputError(f"It is larger than {MAX_TABLE_BYTES >> 20} MB.")
    content = entry.read_bytes()
    if sum(map(content.count, b",;\t|\n")) > MAX_TABLE_CELLS:
        raise InputError(f"It has more than {MAX_TABLE_CELLS:,} cells.")
    if content.startswith((b"PK\3\4", b"PAR1", b"\x93NUMPY")):  # these formats can expand far beyond their size
        raise InputError("It is not a text file. Save it as CSV.")
    encoding = None if is_decodable(content, "utf-8") else encoding
    try:
        columns = _read_columns(content, True, encoding)
        has_header = not any(index.find_photo(name, entry) for name in columns)
    except MissingHeaderError:
        has_header = False
    if not has_header:
        columns = _read_columns(content, False, encoding)

    def rank_column(name: str) -> tuple[int, bool]:
        cells = set(columns[name][:SAMPLED_ROWS])
        # A row counter also matches photos that are named by numbers.
        return sum(index.find_photo(cell, entry) is not None for cell in cells), not all(map(str.isdigit, cells))

    ranks = {name: rank for name in columns if (rank := rank_column(name))[0] >= MIN_MATCHES}
    if not ranks:
        return None
    file_column = max(ranks, key=lambda name: ranks[name][::-1])
    matches = [
        (row, photo) for row, cell in enumerate(columns.pop(file_column)) if (photo := index.find_photo(cell, entry))
    ]
    values = {name: [cells[row] for row, _ in matches] for name, cells in columns.items()}
    return LabelTable(entry, [photo for _, photo in matches], values)


def _read_columns(content: bytes, header: bool, encoding: str | None) -> Columns:
    from ecpc_core.tables.reading import is_index_column, read_cells  # deferred: it imports pandas

    cells = read_cells(content, header, encoding=encoding)
    return {str(name): cells[name].fillna("").astype(str).tolist() for name in cells if not is_index_column(str(name))}
