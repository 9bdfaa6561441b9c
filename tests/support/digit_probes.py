"""Evaluation inputs that no digit model is trained on. Each function returns (n, 28, 28) images, and labels if any."""

import string
import zipfile

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy.interpolate import CubicSpline
from sklearn.datasets import load_digits, load_sample_images

from ecpc_core import prepare_digit
from ecpc_core.digits.preprocessing.normalization import rasterize_strokes
from ecpc_core.digits.synthetic.families import load_glyphs, render_glyph

# Independent of the training letterforms. Points are x,y on a 100x100 canvas, and "|" separates strokes.
MOUSE_PATHS = {
    0: ["52,10 30,22 22,55 35,88 62,86 76,52 68,18 48,11", "45,14 25,35 28,78 55,90 78,65 72,22 40,12 32,24"],
    1: ["50,10 51,50 49,90", "32,32 54,10|54,10 53,50 54,90", "34,26 52,12|52,12 51,88|30,88 72,89"],
    2: ["25,28 45,10 70,22 62,52 22,88|22,88 80,87", "24,22 52,12 68,34 44,68 24,86|24,86 50,82 82,88"],
    3: ["26,18 55,10 68,28 44,48|44,48 72,62 62,86 24,86", "28,14 62,16 62,36 40,46|40,46 68,56 68,80 46,90 26,82"],
    4: ["58,10 20,62|20,62 82,62|60,10 60,92", "28,12 24,54|24,54 76,52|68,12 66,90"],
    5: ["74,12 32,12|32,12 28,46|28,46 58,42 74,64 56,88 24,84", "76,14 30,16|30,16 30,48|30,48 66,50 68,80 26,88"],
    6: ["66,10 36,30 24,66 42,90 70,78 64,54 28,62", "60,12 32,44 30,80 56,88 72,68 52,54 30,72"],
    7: ["22,14 78,13|78,13 42,90", "24,16 74,14|74,14 58,50 50,90", "22,14 76,14|76,14 44,90|36,52 76,52"],
    8: [
        "66,20 46,10 30,26 52,48 70,70 50,90 28,72 50,48 68,22",
        "50,48 30,30 50,10 70,28 50,48 26,70 50,90 74,70 50,48",
    ],
    9: ["70,22 48,10 28,28 44,48 70,32|71,16 68,55 64,90", "72,26 52,10 28,24 38,48 70,38|72,24 72,62 56,88 30,84"],
}


def load_scanned_digits(count=None):
    """Load scikit-learn's 8x8 scans of 13 writers (Alpaydin and Kaynak, UCI) through ``prepare_digit``."""
    scans = load_digits()
    images = (Image.fromarray((255 - scan * 255 / 16).astype(np.uint8)) for scan in scans.images[:count])
    return np.stack([prepare_digit(image) for image in images]), scans.target[:count]


def load_pen_digits(path):
    """Render UCI's Pen-Based Digits (x0, y0, ..., x7, y7, digit) with random aspect ratios and stroke widths."""
    rows, rng, images = np.loadtxt(path, delimiter=",", skiprows=1), np.random.default_rng(0), []
    for row in rows:
        curve = CubicSpline(range(8), row[:16].reshape(8, 2))(np.linspace(0, 7, 60))
        points = curve * [rng.uniform(1.1, 2), -2] + [40, 240]
        canvas = Image.new("L", (280, 280), 255)
        ImageDraw.Draw(canvas).line(points.ravel().tolist(), 0, int(rng.integers(3, 26)), joint="curve")
        images.append(prepare_digit(canvas))
    return np.stack(images), rows[:, 16].astype(int)


def generate_mouse_drawings(count):
    """Rasterize ``MOUSE_PATHS`` in rotation with random slant, scale and jitter, as the drawing canvas does."""
    rng, images, digits = np.random.default_rng(0), [], np.arange(count) % 10
    for digit in digits:
        transform, strokes = np.array([[rng.uniform(1.5, 2.4), 0], [rng.normal(0, 0.2), 2.2]]), []
        for path in rng.choice(MOUSE_PATHS[digit]).split("|"):
            knots = np.array([point.split(",") for point in path.split()], float)
            steps = np.linspace(0, len(knots) - 1, 6 * len(knots))
            curve = CubicSpline(range(len(knots)), knots + rng.normal(0, 2, knots.shape))(steps)
            strokes.append((curve + rng.normal(0, 0.7, curve.shape)) @ transform)
        images.append(rasterize_strokes(strokes))
    return np.stack(images), digits


def load_zipped_scans(path):
    """Load a zip with one directory per digit through ``prepare_digit``."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        images = [prepare_digit(Image.open(archive.open(name))) for name in names]
    return np.stack(images), np.array([int(name.split("/")[-2]) for name in names])


def generate_upright_strokes():
    """Generate a vertical stroke in many widths and lengths, both from strokes and through ``prepare_digit``."""
    images = [rasterize_strokes([[(128, 30), (128, 220)]], pen) for pen in np.arange(1, 5.1, 0.5)]
    for length in (100, 170, 240):
        for width in (1, 2, 4, 8, 12, 16, 20, 25, 30):
            canvas = Image.new("L", (280, 280), 255)
            ImageDraw.Draw(canvas).line([140, 20, 140, 20 + length], 0, width)
            images.append(prepare_digit(canvas))
    return np.stack(images), np.ones(len(images), int)


def generate_photo_patches(count):
    """Crop squares of random size from scikit-learn's two sample photographs."""
    photos, rng = (
        [Image.fromarray(photo).convert("L") for photo in load_sample_images().images],
        np.random.default_rng(0),
    )
    patches = []
    for index in range(count):
        photo, side = photos[index % 2], int(rng.integers(28, 300))
        left, top = (int(rng.integers(length - side)) for length in photo.size)
        patches.append(photo.crop((left, top, left + side, top + side)).resize((28, 28)))
    return np.stack(patches) / np.float32(255)


def generate_letters(count, prepared, characters=string.ascii_letters):
    """Render ``characters`` in the held-out typefaces. The glyph bank has no O, o, I or l."""
    bank, rng = load_glyphs(held_out=True), np.random.default_rng(0)
    cells = rng.permutation(bank.pixels[np.isin(bank.labels, [ord(character) for character in characters])])[:count]
    if not prepared:
        return np.stack([render_glyph(cell, rng) for cell in cells])
    return np.stack(
        [prepare_digit(ImageOps.invert(Image.fromarray(np.pad(cell, 6)).resize((120, 120)))) for cell in cells]
    )


def generate_patterns(count):
    """Generate stripes and checks, which no training family contains, over the whole image or MNIST's 20x20 box."""
    rng, y, x = np.random.default_rng(0), *np.mgrid[:28, :28]

    def generate_wave():
        angle = rng.uniform(0, np.pi)
        return np.sin((x * np.cos(angle) + y * np.sin(angle)) * rng.uniform(0.6, 2) + rng.uniform(0, 7))

    box = (abs(x - 13.5) < 10) & (abs(y - 13.5) < 10)
    return np.stack(
        [
            (3 * generate_wave() * (generate_wave() if n % 2 else 1)).clip(0, 1) * (box | (n % 4 < 2))
            for n in range(count)
        ]
    )
