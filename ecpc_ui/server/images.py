"""Memory accounting for image decoding. A file of a few kilobytes can decode to hundreds of megabytes."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from PIL import Image

from ecpc_core.io.images import FORMATS, MAX_PIXELS
from ecpc_ui.server.sessions import Reservation

# Measured peak of decoding and preprocessing. Alpha compositing and 16-bit scaling make more copies.
OPAQUE_BYTES_PER_PIXEL, MAX_BYTES_PER_PIXEL = 12, 21
LARGE_IMAGE_BYTES = 32_000_000
JPEG_DRAFT_SIDE = 1000

_large_image_lock = threading.Lock()


@contextmanager
def reserve_decoding_memory(content: bytes) -> Iterator[None]:
    """Reserve the memory to decode ``content``, or raise ``ServerFullError``. Large images are decoded serially."""
    size = estimate_decoding_bytes(content)
    with _large_image_lock if size > LARGE_IMAGE_BYTES else nullcontext(), Reservation(size):
        yield


def estimate_decoding_bytes(content: bytes) -> int:
    """Estimate the peak memory from the image's header. Return 0 for a file that ``load_image`` rejects undecoded."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        image.draft(None, (JPEG_DRAFT_SIDE, JPEG_DRAFT_SIDE))
        is_opaque = image.mode in ("1", "L", "P", "RGB") and not image.has_transparency_data
    except Exception:  # Pillow's decoders raise many exception types on corrupt data
        return 0
    pixel_count = image.width * image.height
    return (
        0 if pixel_count > MAX_PIXELS else pixel_count * (OPAQUE_BYTES_PER_PIXEL if is_opaque else MAX_BYTES_PER_PIXEL)
    )
