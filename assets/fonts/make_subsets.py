"""Regenerate the subsets of Streamlit's fonts: python assets/fonts/make_subsets.py"""

import re

from fontTools.subset import Options, Subsetter, parse_unicodes
from fontTools.ttLib import TTFont
from fontTools.varLib.instancer import instantiateVariableFont

from ecpc_ui.server.streamlit_files import DEFERRED_RANGES, FONTS_DIRECTORY, ICON_FONT, SUBSET_FONTS, find_file

NAME_IDS = (1, 3, 4, 6, 16, 25)  # the OpenType name records that contain the family name
OPTICAL_SIZE = 24  # the serif is used for headings only, and this axis is two thirds of its size


def subset_text_font(font: TTFont) -> None:
    options = Options(name_IDs=["*"])
    options.layout_features += ["tnum", "pnum", "lnum"]
    subsetter = Subsetter(options)
    subsetter.populate(unicodes=set(font.getBestCmap()) - set(parse_unicodes(DEFERRED_RANGES)))
    subsetter.subset(font)
    if any(axis.axisTag == "opsz" for axis in font["fvar"].axes):
        instantiateVariableFont(font, {"opsz": OPTICAL_SIZE}, inplace=True)
    # The Open Font License reserves the name "Source" for unmodified fonts.
    for record in font["name"].names:
        if record.nameID in NAME_IDS or record.nameID > 255:
            record.string = record.toUnicode().replace("Source", "ECPC")


def subset_icon_font(font: TTFont) -> None:
    """Keep the icons that Streamlit's main script names. Each icon is a ligature of the letters of its name."""
    names = set(re.findall(r":material/(\w+):", find_file("js/index").read_text(encoding="utf-8")))
    spellings = {tuple(font.getBestCmap()[ord(letter)] for letter in name) for name in names}
    for table in font["GSUB"].table.LookupList.Lookup[0].SubTable:
        for first, ligatures in table.ExtSubTable.ligatures.items():
            ligatures[:] = [ligature for ligature in ligatures if (first, *ligature.Component) in spellings]
    subsetter = Subsetter(Options(name_IDs=["*"]))
    subsetter.populate(text="".join(names))
    subsetter.subset(font)


if __name__ == "__main__":
    for stem, filename in SUBSET_FONTS.items():
        original = TTFont(find_file(f"media/{stem}"), recalcTimestamp=False)
        (subset_icon_font if stem == ICON_FONT else subset_text_font)(original)
        original.save(FONTS_DIRECTORY / filename)
