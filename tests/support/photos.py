"""Small datasets of real photos, sampled from the bundled TrashNet."""

import io
import zipfile
from functools import cache

from PIL import Image

from ecpc_core.models.storage import write_zip
from ecpc_core.photos.example import PHOTOS_PATH


@cache
def _open_archive():
    return zipfile.ZipFile(PHOTOS_PATH)


def read_photo(class_name, number):
    return _open_archive().read(f"{class_name}/{class_name}{number}.webp")


def load_photo(class_name, number):
    return Image.open(io.BytesIO(read_photo(class_name, number))).convert("RGB")


def encode_image(image, format="JPEG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def make_photo_files(per_class=12, class_names=("cardboard", "glass")):
    """Return path -> bytes for photos 7, 14, 21, … of each class. Consecutive numbers often show the same object."""
    return {
        f"{class_name}/{number}.webp": read_photo(class_name, number)
        for class_name in class_names
        for number in range(7, 7 * per_class + 1, 7)
    }


def make_photo_zip(per_class=12, class_names=("cardboard", "glass")):
    return write_zip(make_photo_files(per_class, class_names))


def write_files(files, directory):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory
