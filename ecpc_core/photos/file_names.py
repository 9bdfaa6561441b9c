"""What the names of photos and directories say about class, source photo, order and split."""

import re
from typing import Literal

# Where the user put a photo: in a training directory, in a validation or test directory, or in neither.
type Part = Literal["train", "held out", ""]

TEACHABLE_MACHINE_SEPARATOR = "-!-"
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?)|val(?:id(?:ation|ate)?)?|test(?:ing)?|dev|eval(?:uation)?|calibration|"
    r"hold[-_ ]?out|pred(?:ict(?:ion)?)?)(?:set|data|images|imgs)?(?![a-z])"
)
_GENERIC_WORDS = re.compile(
    r"(?:images?|imgs?|photos?|pictures?|pics?|files?|data(?:set)?|sets?|seg|split|part|batch|samples?|all|raw|extra|"
    r"unlabell?ed|jpe?g|png|v|dsc[nf]?|dcim|pxl|mvimg|gopr|dji|p|frames?|screen ?shot|whatsapp|at|[\W\d_])*+"
)
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)
_ROBOFLOW_SUFFIX = re.compile(r"(?:_(?:jpe?g|png|webp|bmp|tiff?))?\.rf\.\w+$", re.IGNORECASE)
_AUGMENTOR_NAME = re.compile(r".*?_original_(.+)\.\w+_[0-9a-f-]{36}$")
_AUGMENTATION = (
    r"(?:aug(?:ment(?:ed|ation)?)?|[hv]?flip(?:ped)?(?:[-_]?(?:lr|ud|h|v))?|mirror(?:ed)?|rot(?:ated?|ation)?|"
    r"crop(?:ped)?|zoom(?:ed)?|shift(?:ed)?|shear(?:ed)?|blur(?:red)?|nois[ey]|bright(?:ness|er)?|dark(?:er)?|"
    r"contrast|gr[ae]y(?:scale)?|scaled?|resized|jitter|copy|edited|orig(?:inal)?)"
)
_AUGMENTATION_SUFFIX = re.compile(
    rf"(?:[-_ .]{{1,3}}{_AUGMENTATION}(?:[-_ ]{{0,2}}\(?\d{{1,6}}\)?)?){{1,6}}$", re.IGNORECASE
)
_AUGMENTATION_PREFIX = re.compile(rf"^(?:{_AUGMENTATION}\d*[-_ ])+", re.IGNORECASE)
_SEPARATORS = "-_ .()#"


def parse_split_name(name: str) -> tuple[Part, str]:
    """Return the part that a directory's name mentions, and the rest of the name unless that is generic.

    >>> parse_split_name("train_images"), parse_split_name("asl-test"), parse_split_name("contest")
    (('train', ''), ('held out', 'asl'), ('', 'contest'))
    """
    lowered = "".join(character.lower()[0] for character in name)  # keeps the length
    if not (match := _SPLIT_WORD.search(lowered)):
        return "", name
    rest = f"{name[: match.start()].rstrip(_SEPARATORS)} {name[match.end() :].lstrip(_SEPARATORS)}".strip()
    return "train" if match["train"] else "held out", "" if is_generic_name(rest) else rest


def is_generic_name(name: str) -> bool:
    """Return whether ``name`` has only digits, punctuation and words such as "images" or "IMG"."""
    return _GENERIC_WORDS.fullmatch(name.lower()) is not None


def remove_extension(file_name: str) -> str:
    return _EXTENSION.sub("", file_name)


def parse_source_name(file_name: str) -> str:
    """Return the name of the photo that an augmented copy was made from.

    >>> [parse_source_name(name) for name in ("a1_jpg.rf.0f3c.jpg", "a1_rot90_flip.png", "aug_a1.jpg", "a1.jpg")]
    ['a1', 'a1', 'a1', 'a1']
    """
    stem = _ROBOFLOW_SUFFIX.sub("", remove_extension(file_name))
    if match := _AUGMENTOR_NAME.match(stem):
        return match[1]
    return remove_extension(_AUGMENTATION_PREFIX.sub("", _AUGMENTATION_SUFFIX.sub("", stem)))


def parse_name_prefix(file_name: str) -> str:
    """Return the source name without its final counter or view, or "" if it has none.

    >>> [parse_name_prefix(name) for name in ("patient12_3.jpg", "clip4-frame0012.png", "7_left.jpg", "cat.jpg")]
    ['patient12', 'clip4-frame', '7', '']
    """
    stem = parse_source_name(file_name).rstrip(_SEPARATORS)
    prefix = stem.rstrip("0123456789")
    if prefix == stem:
        prefix = stem[: max(map(stem.rfind, _SEPARATORS)) + 1]
    return prefix.rstrip(_SEPARATORS)


def parse_class_name(file_name: str) -> str:
    """Return the words before a name's first number, or after its leading number; "" if they are generic.

    >>> [parse_class_name(name) for name in ("cat.12.jpg", "Class 1-!-0.jpg", "7_sea_lion.png", "IMG_0001.JPG")]
    ['cat', 'Class 1', 'sea_lion', '']
    """
    if TEACHABLE_MACHINE_SEPARATOR in file_name:
        return file_name.rpartition(TEACHABLE_MACHINE_SEPARATOR)[0]
    stem = parse_source_name(file_name)
    if numbered := re.fullmatch(r"((?:class|label|category)[-_ ]?\d+)[-_ .].+", stem, re.IGNORECASE):
        return numbered[1]
    words = (word.strip(_SEPARATORS) for word in re.split(r"\d+", stem))
    name = next((word for word in words if not is_generic_name(word)), "")
    name = parse_split_name(name)[1] if name.lower() != "train" else name
    return re.sub(r"^(?:img|image|photo)[-_ .]+|[-_ .]+(?:img|image|photo)$", "", name, flags=re.IGNORECASE)


def get_natural_key(name: str) -> list[str]:
    """Return a sort key that orders numbers by value, so that 9.jpg precedes 10.jpg."""
    return [token.zfill(24) if token.isdigit() else token for token in re.split(r"(\d+)", name)]
