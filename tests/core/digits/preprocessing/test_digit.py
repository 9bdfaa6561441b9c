"""Tests of ``prepare_digit`` on MNIST digits rendered as scans, photos and various file formats."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy import ndimage
from skimage.morphology import skeletonize

from ecpc_core import InputError, load_predictor, prepare_digit
from ecpc_core.digits.datasets import load_mnist_development
from ecpc_core.io.images import load_image

DIGIT_COUNT = 40


def reencode(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return load_image(file.getvalue())


def upscale(digit, side=112):
    return digit.resize((side, side), Image.Resampling.BICUBIC)


def paste_on_page(digit, rng, page_size=(320, 240), side=100):
    page = Image.new("L", page_size)
    page.paste(upscale(digit, side), tuple(int(rng.integers(0, length - side)) for length in page_size))
    return page


def colorize(mask, ink, paper):
    return Image.composite(Image.new("RGB", mask.size, ink), Image.new("RGB", mask.size, paper), mask)


def make_transparent(mask, ink):
    image = Image.new("RGBA", mask.size, ink)
    image.putalpha(mask)
    return reencode(image)


def thin_strokes(digit):
    """Return the digit's centerline, two pixels wide at 280x280, from the ridges of its distance transform."""
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(np.asarray(upscale(digit, 280)) > 100), 2)
    ridge = np.zeros(depth.shape, bool)
    for step in np.array([(0, 2), (2, 0), (2, 2), (2, -2)]):
        ridge |= depth > np.maximum(np.roll(depth, step, (0, 1)), np.roll(depth, -step, (0, 1))) + 0.1
    return Image.fromarray(~(ridge & (depth > 2)))


def rotate_with_exif(digit, rng):
    orientation, angle = [(3, 180), (6, 90), (8, 270)][rng.integers(3)]
    exif = Image.Exif()
    exif[0x0112] = orientation
    return reencode(ImageOps.invert(paste_on_page(digit, rng)).rotate(angle, expand=True), "JPEG", exif=exif)


def add_lighting(page, rng, shadow=1.0):
    y, x = np.mgrid[-1 : 1 : page.height * 1j, -1 : 1 : page.width * 1j]
    angle = rng.uniform(0, 2 * np.pi)
    slope = x * np.cos(angle) + y * np.sin(angle)
    illumination = (0.78 + 0.17 * slope - 0.1 * (x**2 + y**2)) * np.where(slope < rng.uniform(-0.6, 0), shadow, 1)
    pixels = np.asarray(page) * illumination[..., None] + rng.normal(0, 4, (*x.shape, 1))
    return reencode(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), "JPEG", quality=80)


def simulate_photo(mask, rng, ink=(30, 40, 110), shadow=1.0):
    return add_lighting(colorize(mask, ink, (245, 238, 220)), rng, shadow)


def add_specks(digit, rng):
    page = paste_on_page(digit, rng)
    for x, y in rng.integers(0, 240, (5, 2)).tolist():
        ImageDraw.Draw(page).ellipse((x, y, x + 2, y + 2), fill=255)
    return ImageOps.invert(page)


def add_ruled_lines(digit, rng):
    lines = Image.new("L", (320, 240))
    for y in range(int(rng.integers(40)), 240, 40):
        ImageDraw.Draw(lines).line((0, y, 320, y + 6), fill=70, width=2)
    return simulate_photo(Image.fromarray(np.maximum(lines, paste_on_page(digit, rng))), rng)


def add_table_background(digit, rng):
    page = colorize(paste_on_page(digit, rng, (220, 170), 110), (20, 20, 20), (235, 235, 230))
    table = (70, 50, 35)
    return ImageOps.expand(page, 40, table).rotate(rng.uniform(-8, 8), Image.Resampling.BILINEAR, fillcolor=table)


def draw_with_pen(digit, rng, page_size, side):
    """Draw the digit as a thin line near the center of a page."""
    line = Image.fromarray(ndimage.binary_dilation(skeletonize(np.asarray(upscale(digit, 280)) > 100), iterations=2))
    page = Image.new("L", page_size)
    page.paste(upscale(line.convert("L"), side), [int((n - side) * rng.uniform(0.3, 0.7)) for n in page_size])
    return page


def draw_in_notebook(digit, rng, ink=(30, 40, 110), squared=False, page_size=(450, 600)):
    """Draw the digit on ruled paper with perspective distortion. The lines are almost as dark as pencil."""
    page, gap, tilt = Image.new("RGB", page_size, (245, 238, 220)), int(rng.integers(22, 60)), rng.uniform(-0.1, 0.1)
    draw, (width, height) = ImageDraw.Draw(page), page_size
    for offset in range(-100 - int(rng.integers(gap)), height + 100, gap):
        draw.line((0, offset, width, 1.02 * offset + tilt * width), (160, 180, 210), 2)
        if squared:
            draw.line((offset, 0, offset - tilt * height, height), (160, 180, 210), 2)
    draw.line((50, 0, 50 - tilt * height, height), (220, 120, 120), 2)
    page.paste(ink, mask=draw_with_pen(digit, rng, page_size, int(width * rng.uniform(0.3, 0.6))))
    return page


def add_desk_background(page, rng, wood=(105, 68, 38)):
    texture = ndimage.gaussian_filter1d(rng.normal(0, 0.35, 450), 3) + rng.normal(0, 0.02, (600, 1))
    desk = Image.fromarray(((1 + texture)[..., None] * wood).clip(0, 255).astype(np.uint8))
    rotated = page.convert("RGBA").rotate(rng.uniform(-10, 10), Image.Resampling.BICUBIC, expand=True)
    desk.paste(
        rotated,
        [int((n - m) / 2 + rng.integers(-40, 40)) for n, m in zip(desk.size, rotated.size, strict=True)],
        rotated,
    )
    return add_lighting(desk, rng)


def draw_in_box(digit, rng):
    """Draw the digit in a form's box, cropped so that one or two edges of the box are visible."""
    page, (right, down) = Image.new("L", (90, 140)), rng.integers(1, 6, 2) * rng.choice([-1, 1], 2)
    page.paste(upscale(digit, 100), (-5, 20))
    page = colorize(page, (70, 100, 200), "white")
    ImageDraw.Draw(page).rounded_rectangle((right, down, 89 + right, 139 + down), 12, outline=(50, 50, 50), width=3)
    return page


def thicken_strokes(digit):
    return upscale(digit, 400).filter(ImageFilter.MaxFilter(15)).point(lambda value: 255 * (value > 128))


def crop_tightly(digit):
    large = upscale(digit)
    return large.crop(large.point(lambda value: value > 100).getbbox())


VARIANTS = {
    "as MNIST": lambda digit, rng: digit,
    "dark on light": lambda digit, rng: ImageOps.invert(paste_on_page(digit, rng)),
    "light on dark": lambda digit, rng: colorize(paste_on_page(digit, rng), (230, 230, 220), (30, 70, 50)),
    "tiny": lambda digit, rng: ImageOps.invert(upscale(digit, 16)),
    "small on a large sheet": lambda digit, rng: ImageOps.invert(paste_on_page(digit, rng, (1600, 1200), 56)),
    "tight, dark": lambda digit, rng: ImageOps.invert(crop_tightly(digit)),
    "tight, light": lambda digit, rng: crop_tightly(digit),
    "thin pen": lambda digit, rng: thin_strokes(digit),
    "thick pen": lambda digit, rng: ImageOps.invert(upscale(digit).filter(ImageFilter.MaxFilter(5))),
    "yellow on white": lambda digit, rng: colorize(paste_on_page(digit, rng), (255, 230, 0), (255, 255, 255)),
    "red on equally bright green": lambda digit, rng: colorize(paste_on_page(digit, rng), (255, 0, 0), (0, 130, 0)),
    "transparent, black": lambda digit, rng: make_transparent(paste_on_page(digit, rng), "black"),
    "transparent, white": lambda digit, rng: make_transparent(paste_on_page(digit, rng), "white"),
    "card in a transparent margin": lambda digit, rng: ImageOps.expand(
        ImageOps.invert(upscale(digit)).convert("RGBA"), 30, (0, 0, 0, 0)
    ),
    "palette": lambda digit, rng: reencode(colorize(paste_on_page(digit, rng), "navy", "white").quantize(8), "GIF"),
    "16-bit": lambda digit, rng: reencode(
        Image.fromarray(60000 - 200 * np.asarray(paste_on_page(digit, rng), np.uint16))
    ),
    "CMYK": lambda digit, rng: reencode(colorize(paste_on_page(digit, rng), "purple", "white").convert("CMYK"), "JPEG"),
    "EXIF-rotated": rotate_with_exif,
    "shaded photo": lambda digit, rng: simulate_photo(paste_on_page(digit, rng, (480, 360), 150), rng),
    "pencil under a shadow": lambda digit, rng: simulate_photo(
        paste_on_page(digit, rng), rng, (130, 130, 130), shadow=0.6
    ),
    "in a frame": lambda digit, rng: ImageOps.expand(ImageOps.invert(upscale(digit, 200)), 3, 0),
    "tight, shaded": lambda digit, rng: simulate_photo(ImageOps.expand(crop_tightly(digit), 3), rng),
    "specks": add_specks,
    "ruled paper": add_ruled_lines,
    "sheet on a table": add_table_background,
}
CLUTTERED_VARIANTS = {
    "ballpoint in a notebook": lambda digit, rng: add_lighting(draw_in_notebook(digit, rng), rng),
    "pencil in a notebook": lambda digit, rng: add_lighting(draw_in_notebook(digit, rng, (120, 120, 120)), rng),
    "squared paper": lambda digit, rng: add_lighting(draw_in_notebook(digit, rng, squared=True), rng),
    "scanned notebook": draw_in_notebook,
    "notebook under a shadow": lambda digit, rng: add_lighting(draw_in_notebook(digit, rng), rng, shadow=0.6),
    "sheet on a desk": lambda digit, rng: add_desk_background(
        colorize(draw_with_pen(digit, rng, (370, 500), 130), "navy", "white"), rng
    ),
    "notebook on a desk": lambda digit, rng: add_desk_background(
        draw_in_notebook(digit, rng, page_size=(340, 460)), rng
    ),
    "sticky note": lambda digit, rng: add_desk_background(
        colorize(draw_with_pen(digit, rng, (250, 250), 200), "black", "yellow"), rng
    ),
    "edges of a box": draw_in_box,
    "thick and transparent": lambda digit, rng: make_transparent(thicken_strokes(digit), "black"),
    "HEIC": lambda digit, rng: reencode(ImageOps.invert(upscale(digit, 64)), "HEIF"),
}


@pytest.fixture(scope="module")
def model():
    return load_predictor("mnist")


@pytest.fixture(scope="module", params=VARIANTS | CLUTTERED_VARIANTS)
def variant(request):
    """Prepared images of one variant, with their labels and the required accuracy."""
    render, count, min_accuracy = (
        (VARIANTS[request.param], DIGIT_COUNT, 0.95)
        if request.param in VARIANTS
        else (CLUTTERED_VARIANTS[request.param], DIGIT_COUNT // 2, 0.9)
    )
    digits, rng = load_mnist_development()[1][:count], np.random.default_rng(0)
    images = np.stack([prepare_digit(render(Image.fromarray(pixels), rng)) for pixels in digits.pixels])
    return images, digits.labels, min_accuracy


def test_prepared_image_is_float32_in_unit_range(variant):
    images, _, _ = variant
    assert images.dtype == np.float32
    assert images.min() >= 0
    assert images.max() <= 1


def test_prepared_digits_are_classified_correctly(variant, model):
    images, labels, min_accuracy = variant
    assert (model.predict(images).probabilities.argmax(axis=1) == labels).mean() >= min_accuracy


@pytest.mark.parametrize("width", [8, 30, 80, 130])
@pytest.mark.parametrize("color", ["black", "white"])
def test_strokes_of_any_width_on_transparent_background_are_foreground(width, color):
    mask = Image.new("L", (600, 600))
    for top in (30, 250):
        ImageDraw.Draw(mask).arc((130, top, 470, top + 320), -140, 140, 255, width)
    image = prepare_digit(make_transparent(mask, color))
    expected = prepare_digit(ImageOps.expand(mask, 600))
    assert image.sum() == pytest.approx(expected.sum(), rel=0.1)


def test_mnist_digit_is_nearly_unchanged():
    digits = load_mnist_development()[1][:DIGIT_COUNT]
    prepared = np.stack([prepare_digit(Image.fromarray(pixels)) for pixels in digits.pixels])
    assert np.abs(prepared - digits.images).mean() < 0.025


@pytest.mark.parametrize(
    "image",
    [
        Image.new("RGB", (300, 200), "white"),
        Image.new("L", (1, 1)),
        Image.new("L", (0, 0)),
        Image.new("RGBA", (50, 50)),
        Image.new("I;16", (50, 50), 40000),
        simulate_photo(Image.new("L", (320, 240)), np.random.default_rng(0)),
        simulate_photo(Image.new("L", (900, 600)), np.random.default_rng(1), shadow=0.6),
    ],
)
def test_prepare_digit_rejects_blank_image(image):
    with pytest.raises(InputError, match="blank"):
        prepare_digit(image)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "HSV", "I", "F"])
@pytest.mark.parametrize("size", [(1, 40), (2, 2), (900, 3)])
def test_extreme_size_gives_valid_image_or_blank_error(mode, size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    try:
        image = prepare_digit(Image.fromarray(pixels).convert(mode))
    except InputError as error:
        assert "blank" in str(error)
    else:
        assert image.shape == (28, 28)
        assert np.isfinite(image).all()


def test_prepare_digit_rejects_nan_pixels():
    with pytest.raises(InputError, match="not numbers"):
        prepare_digit(Image.fromarray(np.full((9, 9), np.nan, np.float32)))


def test_prepare_digit_rejects_array():
    with pytest.raises(InputError, match="Pillow image"):
        prepare_digit(np.zeros((28, 28)))
