"""Parallel generation of the synthetic image families, and the glyph bank in assets/data/glyphs that some use."""

import zlib
from collections.abc import Callable
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from PIL import Image, ImageOps

from ecpc_core.digits.datasets import IMAGE_SIZE, OOD_LABEL, LabeledImages
from ecpc_core.digits.preprocessing.digit import prepare_digit
from ecpc_core.digits.synthetic.handwriting import generate_letterform, generate_one, generate_scribble, simulate_scan
from ecpc_core.digits.synthetic.letterforms import DIGIT_FORMS, NON_DIGIT_FORMS
from ecpc_core.digits.synthetic.textures import generate_solid, generate_texture
from ecpc_core.locations import DATA

MAX_GRAY_LEVEL = 7
IMAGES_PER_JOB = 1000

type Example = tuple[np.ndarray, int]


@cache
def load_glyphs(held_out: bool = False) -> LabeledImages:
    """Load the glyphs, top-left aligned and labeled by code point. One typeface in six is held out from training."""
    with np.load(DATA / "glyphs" / "glyphs.npz") as bank:
        glyphs = LabeledImages(bank["cells"] * (255 // MAX_GRAY_LEVEL), np.array(list(map(ord, bank["characters"]))))
        # Group by the first word, so that the sans, serif and mono variants of a typeface are in the same split.
        groups = [name if name.startswith("Noto") else name.split()[0] for name in bank["families"]]
    return glyphs[np.array([zlib.crc32(group.encode()) % 6 == 0 for group in groups]) == held_out]


def render_glyph(cell: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render a glyph at a random size near the center of a (28, 28) image, without MNIST's normalization."""
    glyph = Image.fromarray(cell)
    glyph = glyph.crop(glyph.getbbox())
    scale = rng.uniform(9, 27) / IMAGE_SIZE
    width, height = (max(1, round(length * scale)) for length in glyph.size)
    left, top = (round(np.clip(rng.normal((IMAGE_SIZE - n) / 2, 1.5), 0, IMAGE_SIZE - n)) for n in (width, height))
    canvas = Image.new("L", (IMAGE_SIZE, IMAGE_SIZE))
    canvas.paste(glyph.resize((width, height), Image.Resampling.BICUBIC), (left, top))
    return np.asarray(canvas, np.float32) / 255


class FamilyGenerator:
    """One method per family, which generates one (28, 28) image and its label.

    The method names are the keys of ``Recipe.extras``. They are stored in manifests, and they seed the generators.
    """

    def __init__(self, train: LabeledImages, rng: np.random.Generator) -> None:
        self.train, self.rng, bank = train, rng, load_glyphs()
        is_digit = (bank.labels >= ord("0")) & (bank.labels <= ord("9"))
        self.numerals = LabeledImages(bank.pixels[is_digit], bank.labels[is_digit] - ord("0"))
        self.symbols = bank.pixels[~is_digit]

    def written_digits(self) -> Example:
        digit = int(self.rng.integers(10))
        return generate_letterform(self.rng.choice(DIGIT_FORMS[digit]), self.rng), digit

    def ones(self) -> Example:
        return generate_one(self.rng), 1

    def printed_digits(self) -> Example:
        row = self.rng.integers(len(self.numerals))
        return _prepare_glyph(self.numerals.pixels[row]), self.numerals.labels[row]

    def scanned_digits(self) -> Example:
        row = self.rng.integers(len(self.train))
        from_mnist = self.train.pixels[row] / np.float32(255), self.train.labels[row]
        image, digit = from_mnist if self.rng.random() < 0.5 else self.written_digits()
        return simulate_scan(image, self.rng), digit

    def framed_glyphs(self) -> Example:
        return _prepare_glyph(self.rng.choice(self.symbols)), OOD_LABEL

    def typeset_glyphs(self) -> Example:
        return render_glyph(self.rng.choice(self.symbols), self.rng), OOD_LABEL

    def doodles(self) -> Example:
        rng = self.rng
        image = generate_letterform(rng.choice(NON_DIGIT_FORMS), rng) if rng.random() < 0.4 else generate_scribble(rng)
        return (simulate_scan(image, rng) if rng.random() < 0.1 else image), OOD_LABEL

    def solids(self) -> Example:
        return generate_solid(self.rng), OOD_LABEL

    def textures(self) -> Example:
        return generate_texture(self.rng), OOD_LABEL


def _prepare_glyph(cell: np.ndarray) -> np.ndarray:
    glyph = Image.fromarray(cell)
    return prepare_digit(ImageOps.expand(glyph.crop(glyph.getbbox()), 10))


def generate_families(
    counts: dict[str, int], train: LabeledImages, seed: int, worker_count: int = -1
) -> dict[str, LabeledImages]:
    """Generate ``counts[family]`` images of each family in ``worker_count`` processes (-1: one per core).

    Each job has its own random stream, so the result does not depend on the number of processes.
    """
    jobs = [
        (family, start, min(IMAGES_PER_JOB, count - start))
        for family, count in counts.items()
        for start in range(0, count, IMAGES_PER_JOB)
    ]
    # For a few jobs, process startup would dominate the run time.
    parallel = Parallel(worker_count if sum(counts.values()) > 4 * IMAGES_PER_JOB else 1)
    chunks = {family: [train[:0]] for family in counts}
    for job, chunk in zip(jobs, parallel(delayed(_generate_chunk)(*job, train, seed) for job in jobs), strict=True):
        chunks[job[0]].append(chunk)
    return {family: LabeledImages.concatenate(*chunks[family]) for family in counts}


def _generate_chunk(family: str, start: int, count: int, train: LabeledImages, seed: int) -> LabeledImages:
    rng = np.random.default_rng([seed, start, *family.encode()])
    generate_example: Callable[[], Example] = getattr(FamilyGenerator(train, rng), family)
    pixels, labels = np.empty((count, IMAGE_SIZE, IMAGE_SIZE), np.uint8), np.empty(count, np.int64)
    for row in range(count):
        image, labels[row] = generate_example()
        pixels[row] = np.rint(image.clip(0, 1) * 255)
    return LabeledImages(pixels, labels)
