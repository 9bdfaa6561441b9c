"""Validation of text that was decoded as Windows-1252, which accepts almost any bytes without an error.

Text from another code page then has characters where Western European spelling does not put them: Polish "Gdańsk"
becomes "Gdañsk", and Russian "да" becomes "äà".
"""

import re

_LETTER = "[a-zß-öø-ÿœšž]"
_VALID_POSITIONS = rf"""
    [äöüßéáíóúâôîûëïå€\xa0\xad–—…’´°µ×±²·•™®©]
  | [àù](?!{_LETTER}) | à(?=[lnrt]) | (?<![nt])ì(?!{_LETTER}) | (?<!e)ò
  | (?<!\w)è(?!\w) | (?<=\w)è(?![aeiouáéíký]) | (?<!i)ê(?![bdk]) | ên
  | ç(?=[aouàáâãôõúû]|\b) | ñ(?=[aeiouáéíóú]) | õe | ã([oe]|s?\b) | œ[dilnsu]
  | æ(?![au])(?<![aeiouy]æ\b) | (?<![aeoá])ø(?![áéí])(?!(?<=[pt]ø)[ei]) | (?-i:ÿ|\b[ŠŽ]|(?<=[aeiou])[šž])
  | (?<!{_LETTER})[„‘“«»] | [‘“”«»](?!{_LETTER}) | (?<!{_LETTER})(¿[^?\n]{{1,300}}\?|¡[^!\n]{{1,300}}!)
  | (?<!{_LETTER})[£¥¢§½¼¾÷‰](?![aeiou]|[ß-ÿ]) | (?<![a-ln-zß-ÿ°])³(?!{_LETTER})
  | (?<!{_LETTER}{{2}})[ºª](?!{_LETTER}{{2}})
"""
_INVALID_SEQUENCES = rf"""
    (?<!{_LETTER})(?![äöüø]+\b|[àèéå][ ][a-z\d])[ß-öø-ÿ]+(?!{_LETTER})  # a word without any ASCII letter
  | (?-i:[Â-Å][^\0-\x7fÀ-ÿ“”’»]|â€|(?<=[a-z])[À-ÖØ-Þ](?![a-zß-ÿ]))  # UTF-8, or a capital at the end of a word
"""
# The leading character class lets the engine skip ASCII quickly. The lookbehinds then test that character's position.
_NON_WESTERN = re.compile(
    rf"(?-i:[^\0-\x7f])(?:(?<!(?={_VALID_POSITIONS}).)|(?<=(?={_INVALID_SEQUENCES}).))", re.IGNORECASE | re.VERBOSE
)


def find_non_western_character(text: str) -> int | None:
    """Return the index of the first character that Western European spelling does not allow there, or None.

    >>> find_non_western_character("Besançon, São João, 5 m³"), find_non_western_character("Gdañsk")
    (None, 3)
    """
    return match.start() if (match := _NON_WESTERN.search(text)) else None
