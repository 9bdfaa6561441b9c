"""Conversion of uploaded photos to their in-memory form: downscaled files, one zip, or one class's photos."""

import io
import mimetypes
import unicodedata
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from ecpc_core.errors import InputError
from ecpc_core.io.images import MAX_FILE_BYTES
from ecpc_core.models.storage import write_zip
from ecpc_core.photos.dataset import MAX_PHOTOS
from ecpc_core.photos.listing import list_entries
from ecpc_core.photos.preprocessing import prepare_photo
from ecpc_ui.components.actions import make_unique_name
from ecpc_ui.server.images import reserve_decoding_memory
from ecpc_ui.server.sessions import Reservation, ServerFullError, check_capacity
from ecpc_ui.views.photos.training_job import encode_thumbnail


def decode_photo(content: bytes) -> np.ndarray:
    """Return ``prepare_photo(content)``, within the server's memory budget."""
    with reserve_decoding_memory(content):
        return prepare_photo(content)


def is_zip(name: str, content: bytes) -> bool:
    return content.startswith(b"PK") or name.lower().endswith(".zip")


def prepare_dataset_file(name: str, content: bytes) -> bytes:
    """Downscale a photo and empty a video. Other files stay, since they can hold labels, photos or a model."""
    if is_zip(name, content):
        return content
    try:
        return _shrink_photo(content, decode_photo(content))
    except ServerFullError:
        raise
    except InputError:  # training reports the unreadable photos
        return b"" if (mimetypes.guess_file_type(name)[0] or "").startswith("video/") else content


def _shrink_photo(content: bytes, pixels: np.ndarray) -> bytes:
    """Replace a large photo with a lossless copy of the model's input, so that memory is independent of resolution."""
    if len(content) <= pixels.nbytes:
        return content
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def pack_files(files: dict[str, bytes]) -> bytes:
    """Return an uncompressed zip of ``files``. Raise ``ServerFullError`` if the budget has no room for this copy."""
    with Reservation(sum(map(len, files.values()))):
        return write_zip(files)


@dataclass(frozen=True)
class ClassPhoto:
    """``origin`` is the name of the directory or zip that contained the photo, or "" for a single file."""

    content: bytes
    thumbnail: bytes
    origin: str

    @classmethod
    def from_bytes(cls, content: bytes, origin: str) -> ClassPhoto:
        pixels = decode_photo(content)
        return cls(_shrink_photo(content, pixels), encode_thumbnail(Image.fromarray(pixels)), origin)


def read_class_photos(path: str, content: bytes) -> dict[str, ClassPhoto]:
    """Return the photo, or the photos in the zip, by their paths below the uploaded directory or zip."""
    root, slash, name = unicodedata.normalize("NFC", path).replace("\\", "/").partition("/")
    if not is_zip(path, content):
        return {(name or root).lstrip(".") or "photo": ClassPhoto.from_bytes(content, root if slash else "")}
    entries = [entry for entry in list_entries(content) if entry.content and entry.size <= MAX_FILE_BYTES]
    if len(entries) > MAX_PHOTOS:
        raise InputError(f"It contains {len(entries):,} files, and the limit is {MAX_PHOTOS:,}.")
    has_wrapper = len({entry.parts[0] for entry in entries}) == 1
    photos, total_size = {}, 0
    for entry in entries:
        check_capacity(total_size + entry.size)
        try:
            photo = ClassPhoto.from_bytes(entry.read_bytes(), root)
        except ServerFullError:
            raise
        except InputError:
            continue
        photos["/".join(entry.parts[has_wrapper:]) or entry.name] = photo
        total_size += len(photo.content) + len(photo.thumbnail)
    if not photos:
        raise InputError("It contains no readable photos.")
    return photos


@dataclass(eq=False)
class ClassUpload:
    """The photos uploaded to one class. ``number`` is unique in the session, and ``page`` indexes its thumbnails."""

    number: int
    name: str
    photos: dict[str, ClassPhoto] = field(default_factory=dict)
    page: int = 0

    @property
    def directory(self) -> str:
        """The name as a directory name, which must not contain a slash or start with a dot."""
        return unicodedata.normalize("NFC", self.name).strip().lstrip(".").replace("/", "∕").replace("\\", "∖")

    def add_photos(self, files: dict[str, dict[str, ClassPhoto]]) -> None:
        """Add results of ``read_class_photos``. A directory or zip replaces the earlier one of the same name."""
        added = [item for photos in files.values() for item in photos.items()]
        origins = {photo.origin for _, photo in added} - {""}
        self.photos = {name: photo for name, photo in self.photos.items() if photo.origin not in origins}
        for name, photo in added:
            if self.photos.get(name) != photo:
                self.photos[make_unique_name(name, self.photos)] = photo
        self.page = 0
