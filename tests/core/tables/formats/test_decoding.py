"""Decoding: Western text is read as it is, and any other code page must be chosen."""

import pytest

from ecpc_core.errors import FileOptionError, InputError
from ecpc_core.tables.reading import read_cells

WESTERN_TEXTS = [
    "Côte d’Azur|très élevé|à emporter|Noël|forêt|cœur|crème brûlée|où|août|créé|ÉTÉ|Ça va|2ème|n° 5|« oui »|reçu|déjà",
    "Köln|Straße|GRÖSSE|Übergröße|„Spaß“|Ø Preis|Öl|süß|20 °C|µg/m³|§ 5|½ Tasse|Škoda|Citroën|3‰",
    "España|año|niño|¿Qué tal?|¡Hola!|Nº 3|1ª|Málaga|sí|cigüeña|Ñuñoa|València|història|Barça|català|Ávila",
    "São João|ação|não|informações|maçã|você|mês|ciência|três|é bom|avô|irmã|Guimarães|AÇÃO|Maracanã|Grã-Bretanha",
    "città|perché|così|più|però|sì|caffè|è vero|Forlì|lunedì|martedì|venerdì|qualità|CITTÀ|Cantù|lì",
    "København|æble|Århus|blåbær|miljø|ingeniør|Tromsø|Bodø|Næstved|Malmö|Växjö|Jyväskylä|Hämeenlinna|België|ideeën|diæt",
    "£5|£m|€ 3|mean±sd|“quoted”|it’s|a–b|…|Acme™|Acme®|© 2024|10×10|m²|¥300|naïve|25¢",
]
OTHER_TEXTS = {
    "cp1250": [
        "Gdańsk",
        "mały",
        "Łódź",
        "średni",
        "duży",
        "mięso",
        "kočka",
        "Dvořák",
        "město",
        "muž ů",
        "első",
        "Bačić",
    ],
    "cp1251": ["да", "нет", "Кошка", "м", "Ж", "я", "кот 1", "Київ"],
    "cp1253": ["ναι", "Γάτα", "Α"],
    "cp1254": ["hayır", "Şeker", "doğru", "İzmir"],
    "cp1255": ["כן", "חתול"],
    "cp1256": ["نعم", "لا"],
    "cp1257": ["Liepāja ē", "šuo", "žalias", "vīrietis ķ"],
    "cp874": ["แมว", "ใช่"],
    "cp932": ["猫", "犬", "はい", "ネコ", "東京"],
    "gb18030": ["猫", "是", "红", "男", "重量"],
    "cp950": ["貓", "狗", "大", "是"],
    "cp949": ["개", "고양이", "예"],
    "mac_roman": ["café", "Köln", "Zürich"],
    "cp850": ["café", "Köln", "Käse", "España"],
}


def encode_table(cells, encoding):
    return "".join(f"{cell};1\n" for cell in ["name", *cells]).encode(encoding)


@pytest.mark.parametrize("text", WESTERN_TEXTS)
def test_western_text_needs_no_encoding(text):
    assert read_cells(encode_table(text.split("|"), "cp1252"))["name"].tolist() == text.split("|")


@pytest.mark.parametrize("encoding", OTHER_TEXTS)
def test_one_cell_in_another_code_page_raises_with_its_reading(encoding):
    for cell in OTHER_TEXTS[encoding]:
        cells = ["plain", cell, "狗"] if encoding == "gb18030" else ["plain", cell]  # "猫" alone is valid UTF-8
        with pytest.raises(FileOptionError, match=r"[Rr]ow [34] is not") as raised:
            pytest.fail(f"Read as {read_cells(encode_table(cells, encoding))['name'].tolist()}")
        assert cell in raised.value.choices[encoding]
        assert read_cells(encode_table(cells, encoding), encoding=encoding)["name"].tolist() == cells


def test_stray_row_in_utf8_file_is_named():
    with pytest.raises(FileOptionError, match="Most of the file is UTF-8, but row 5 is not"):
        read_cells(encode_table(["été"] * 3, "utf-8") + "été;1\n".encode("cp1252"))


@pytest.mark.parametrize("cell", ["été", "Köln", "it’s", "Łódź", "猫", "à la", "5 °C"])
def test_utf8_row_in_western_file_is_named(cell):
    with pytest.raises(FileOptionError, match="Row 12 "):
        read_cells(encode_table(["été"] * 10, "cp1252") + f"{cell};1\n".encode())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_byte_order_mark_overrides_encoding(encoding):
    assert read_cells(encode_table(["да"], encoding), encoding="cp1251")["name"].tolist() == ["да"]


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "a\0"])
def test_unknown_encoding_is_rejected(encoding):
    with pytest.raises(InputError, match="is not a text encoding"):
        read_cells(encode_table(["a"], "ascii"), encoding=encoding)
