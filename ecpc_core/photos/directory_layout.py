"""Inference of each photo's class, and of the user's own split, from the directories that contain it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ecpc_core.formatting import normalize_name
from ecpc_core.photos.file_names import Part, is_generic_name, parse_class_name, parse_split_name
from ecpc_core.photos.listing import Entry

MIN_CLASS_SIZE = 5
_AUXILIARY_NAME = re.compile(r"docs?|documentation|assets|figures|scripts|notebooks|src|annotations|meta(data)?")
_DOCUMENT_NAME = re.compile(r".*\.(md|rst|html?|pdf|tex|ipynb|py)|readme.*", re.IGNORECASE)


@dataclass(eq=False)
class Directory:
    """The entries below a directory, whose path has ``depth`` components. Children are computed lazily."""

    entries: Sequence[Entry]
    depth: int = 0

    @cached_property
    def photos(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_photo]

    @cached_property
    def children(self) -> dict[str, Directory]:
        """The subdirectories by name, except those of documents, code or a saved model."""
        groups: dict[str, list[Entry]] = {}
        for entry in self.entries:
            if len(entry.parts) - bool(entry.content) > self.depth:
                groups.setdefault(entry.parts[self.depth], []).append(entry)
        children = {name: Directory(entries, self.depth + 1) for name, entries in groups.items()}
        return {name: child for name, child in children.items() if not _is_auxiliary(name, child)}

    @property
    def non_empty(self) -> dict[str, Directory]:
        return {name: child for name, child in self.children.items() if child.photos}


@dataclass(frozen=True)
class ClassDirectory:
    name: str
    directory: Directory
    part: Part = ""


def find_class_directories(directory: Directory, part: Part = "") -> Iterator[ClassDirectory]:
    """Yield the class directories, also inside a wrapper directory or inside ``train/`` and ``test/``."""
    children = directory.non_empty
    if splits := _find_splits(children):
        yield from _find_classes_in_splits(children, splits)
    elif len(children) == 1 and (only := next(iter(children.values()))).non_empty:
        yield from find_class_directories(only, part)
    elif children:
        yield from (ClassDirectory(name, child, part) for name, child in directory.children.items())


def get_part(directory_names: Sequence[str]) -> Part:
    """Return the part that the innermost of ``directory_names`` such as "train" or "test_images" stands for."""
    parsed_names = map(parse_split_name, reversed(directory_names))
    return next((part for part, rest in parsed_names if part and not rest), "")


def _is_auxiliary(name: str, directory: Directory) -> bool:
    photo_count = len(directory.photos)
    other_names = [entry.parts[-1] for entry in directory.entries if entry.content and not entry.is_photo]
    if _AUXILIARY_NAME.fullmatch(name.lower()):
        document_count = sum(bool(_DOCUMENT_NAME.fullmatch(other_name)) for other_name in other_names)
        if photo_count < MIN_CLASS_SIZE * (1 + 3 * document_count):
            return True
    return photo_count < min(MIN_CLASS_SIZE, len(other_names))


def _find_splits(children: dict[str, Directory]) -> dict[str, Part]:
    """Return the part of each child that is a split directory, and not a class such as "test tube"."""
    parsed = {name: result for name in children if (result := parse_split_name(name))[0]}
    rests = {part: {rest for other, rest in parsed.values() if other == part} for part in ("train", "held out")}
    splits = {
        name: part for name, (part, rest) in parsed.items() if not rest or rest in rests["train"] & rests["held out"]
    }
    if len(splits) == 1 and _is_class_with_split_name(next(iter(splits)), children):
        return {}
    return splits


def _is_class_with_split_name(name: str, children: dict[str, Directory]) -> bool:
    """Recognize "valid" beside "invalid", and the vehicle "train" beside "bus"."""
    siblings = {normalize_name(other): child for other, child in children.items() if other != name}
    if name.lower() == "valid":
        return any(re.fullmatch(r"(in|no[nt][- ]?)valid", sibling) for sibling in siblings)
    if name.lower() != "train" or all(map(is_generic_name, siblings)):
        return False
    subdirectories = children[name].non_empty.keys()
    if subdirectories:
        return all(sibling.non_empty.keys() != subdirectories for sibling in siblings.values())
    class_names = [parse_class_name(photo.parts[-1]) for photo in children[name].photos]
    return (
        sum(class_names.count(other) >= MIN_CLASS_SIZE for other in set(class_names[::MIN_CLASS_SIZE][:50]) - {""}) < 2
    )


def _find_classes_in_splits(children: dict[str, Directory], splits: dict[str, Part]) -> Iterator[ClassDirectory]:
    rests = {name: parse_split_name(name)[1] for name in splits}
    if len(set(rests.values()) - {""}) > 1:  # train_cat, train_dog, test_cat, test_dog
        yield from (ClassDirectory(rests[name], children[name], part) for name, part in splits.items() if rests[name])
        return
    groups = [list(find_class_directories(children[name], part)) for name, part in splits.items()]
    siblings = {name: child for name, child in children.items() if name not in splits}
    if "train" not in splits.values():  # cat/, dog/ and test/
        entries = [entry for sibling in siblings.values() for entry in sibling.entries]
        if (
            len(
                classes := list(
                    find_class_directories(Directory(entries, children[next(iter(splits))].depth - 1), "train")
                )
            )
            > 1
        ):
            groups.append(classes)
    else:
        names = {item.name for group in groups for item in group}
        nested = (list(find_class_directories(sibling, "held out")) for sibling in siblings.values())
        groups += [group for group in nested if len(group) > 1 and {item.name for item in group} <= names]
    for group in groups:
        # An unlabeled test/ often has one wrapper directory, such as test/unknown/, which is not a class.
        other_names = {normalize_name(item.name) for other in groups if other is not group for item in other}
        if len(group) > 1 or any(normalize_name(item.name) in other_names for item in group):
            yield from group
