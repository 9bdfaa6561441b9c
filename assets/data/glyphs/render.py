"""Render the glyph bank from font files: ``python assets/data/glyphs/render.py FONT_DIRECTORY...``.

Requires fontTools. Writes glyphs.npz to this directory. README.md lists the fonts of the bundled bank.
"""

import string
import sys
import unicodedata
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

CELL_SIZE = 28
STYLES_PER_FAMILY = 3
NON_LATIN_PER_FAMILY = 24
DIGIT_HOMOGLYPHS = "OoIl"
LATIN = [c for c in string.digits + string.ascii_letters + "#$%&*+<=>?@^~-:{}[(£€§" if c not in DIGIT_HOMOGLYPHS]
# These families map letter code points to symbols, or have non-standard digit shapes.
EXCLUDED_FAMILIES = ("D050000L", "Standard Symbols", "Keyboard", "Initials", "Math", "Barcode")


def is_non_latin_glyph(code):
    """Return whether the code point is a non-Latin letter or a symbol."""
    return code > 0x370 and unicodedata.category(chr(code)) in ("Lu", "Ll", "Lo", "Sm", "So")


def render_glyph(font, character):
    """Return the glyph scaled to fit a cell, quantized to 8 gray levels; None if it is blank."""
    canvas = Image.new("L", (256, 256))
    ImageDraw.Draw(canvas).text((128, 128), character, 255, font, anchor="mm")
    if not canvas.getbbox():
        return None
    glyph = canvas.crop(canvas.getbbox())
    size = [max(1, round(length * CELL_SIZE / max(glyph.size))) for length in glyph.size]
    cell = Image.new("L", (CELL_SIZE, CELL_SIZE))
    cell.paste(glyph.resize(size, Image.Resampling.HAMMING))
    levels = np.rint(np.asarray(cell) / 255 * 7).astype(np.uint8)
    return levels if levels.max() > 3 else None


def main(directories):
    families = defaultdict(list)
    for path in sorted(
        (path for directory in directories for path in Path(directory).rglob("*.[ot]tf")), key=lambda p: p.name
    ):
        families[TTFont(path, lazy=True)["name"].getBestFamilyName()].append(path)
    rows = []
    for family, paths in sorted(families.items()):
        if any(word in family for word in EXCLUDED_FAMILIES):
            continue
        rng = np.random.default_rng(zlib.crc32(family.encode()))
        for index, path in enumerate(rng.permutation(paths)[:STYLES_PER_FAMILY]):
            codes = TTFont(path, lazy=True).getBestCmap() or {}
            # Noto has a family for each script, and they all share one Latin alphabet.
            include_latin = not family.startswith("Noto") or family in ("Noto Sans", "Noto Serif", "Noto Mono")
            characters = [c for c in LATIN if include_latin and ord(c) in codes]
            if index == 0:
                non_latin_codes = rng.permutation([code for code in codes if is_non_latin_glyph(code)])[
                    :NON_LATIN_PER_FAMILY
                ]
                characters += [chr(code) for code in non_latin_codes]
            font = ImageFont.truetype(path, 84, layout_engine=ImageFont.Layout.BASIC)
            rows += [(cell, c, family) for c in characters if (cell := render_glyph(font, c)) is not None]
    cells, characters, names = zip(*rows, strict=True)
    np.savez_compressed(Path(__file__).with_name("glyphs.npz"), cells=cells, characters=characters, families=names)
    print(f"{len(rows):,} glyphs from {len(set(names))} families")


if __name__ == "__main__":
    main(sys.argv[1:])
