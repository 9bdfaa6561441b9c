"""The image upload route. It stores nothing: the preprocessed 28x28 image is returned to the browser."""

import base64
import io
import math
from collections.abc import Mapping

import anyio
import numpy as np
from PIL import Image
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from ecpc_core.errors import InputError
from ecpc_core.io.images import MAX_FILE_BYTES, load_image, to_rgb
from ecpc_core.models.registry import FileReader, get_model_type
from ecpc_ui.server.component import EXPIRED_MESSAGE, find_panel
from ecpc_ui.server.images import reserve_decoding_memory
from ecpc_ui.server.routes import receive_file, to_error_response
from ecpc_ui.views.playground.inputs import CLOTHES_TAB, DIGIT_TAB, TOO_LARGE, PlaygroundState, get_model_tab

PREVIEW_SIDE = 700
# A transparent image whose visible pixels are lighter than this, from 0 to 255, is previewed on a dark background.
MAX_BRIGHTNESS_ON_WHITE = 160
DARK_BACKGROUND = "#30343c"
_IMAGE_CONTROLS = (
    ("digits", DIGIT_TAB, PlaygroundState.picture),
    ("clothes", CLOTHES_TAB, PlaygroundState.clothes_picture),
)
# Decoding a photo has a high peak memory, so only one upload is decoded at a time.
_DECODE_LIMITER = anyio.CapacityLimiter(1)


async def handle_image_upload(request: Request) -> Response:
    if find_panel(request.path_params["token"]) is None:
        return PlainTextResponse(EXPIRED_MESSAGE, 404)
    try:
        async with receive_file(request, MAX_FILE_BYTES, TOO_LARGE) as content:
            query = request.query_params
            return JSONResponse(
                await anyio.to_thread.run_sync(_process_in_budget, content, query, limiter=_DECODE_LIMITER)
            )
    except Exception as error:
        return to_error_response(error)


def _process_in_budget(content: bytes, query: Mapping[str, str]) -> dict[str, str]:
    with reserve_decoding_memory(content):
        return process_upload(content, query)


def process_upload(content: bytes, query: Mapping[str, str]) -> dict[str, str]:
    """Crop and preprocess an uploaded image.

    Args:
        content: The image file.
        query: Optionally ``model``, and ``crop`` as "left,top,right,bottom" in fractions from 0 to 1.

    Returns:
        ``picture`` and ``clothes_picture`` (the image encoded for each type of model, or "" if its preprocessing
        failed), ``preview`` (for the crop dialog), and ``problem`` if preprocessing failed for ``model``.

    Raises:
        InputError: If the file cannot be decoded or ``crop`` is invalid.
    """
    original = load_image(content)
    cropped = original.crop(_parse_crop_box(query["crop"], original.size)) if "crop" in query else original
    reply = {"preview": _encode_preview(original)}
    for type_name, tab, control in _IMAGE_CONTROLS:
        reader = get_model_type(type_name).reader
        assert isinstance(reader, FileReader)
        try:
            reply[control.key] = control.format(reader.prepare(cropped))
        except InputError as error:
            reply[control.key] = ""
            if tab is get_model_tab(query.get("model", "")):
                reply["problem"] = str(error)
    return reply


def _parse_crop_box(crop: str, size: tuple[int, int]) -> tuple[int, int, int, int]:
    crop_error = InputError("That crop could not be read. Drag the box again.")
    try:
        left, top, right, bottom = map(float, crop.split(","))
    except ValueError as error:
        raise crop_error from error
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise crop_error
    width, height = size
    return int(left * width), int(top * height), math.ceil(right * width), math.ceil(bottom * height)


def _encode_preview(image: Image.Image) -> str:
    """Return a JPEG data URL. It is encoded on the server because most browsers cannot display HEIC or TIFF."""
    is_transparent = image.has_transparency_data and image.mode[0] not in "IF"
    converted, buffer = image.convert("RGBA") if is_transparent else to_rgb(image), io.BytesIO()
    scale = PREVIEW_SIDE / max(converted.size)
    size = max(round(converted.width * scale), 1), max(round(converted.height * scale), 1)
    preview = converted.resize(size, reducing_gap=2)
    (_add_contrasting_background(preview) if is_transparent else preview).save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _add_contrasting_background(image: Image.Image) -> Image.Image:
    """Composite an RGBA ``image`` on a dark background if its visible pixels are light, and on white otherwise."""
    pixels = np.asarray(image.convert("LA"), np.float32)
    brightness, opacity = pixels[..., 0], pixels[..., 1]
    is_light = (brightness * opacity).sum() > MAX_BRIGHTNESS_ON_WHITE * opacity.sum()
    background = Image.new("RGBA", image.size, DARK_BACKGROUND if is_light else "white")
    return Image.alpha_composite(background, image).convert("RGB")
