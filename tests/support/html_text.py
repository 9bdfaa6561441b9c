"""Text extraction from rendered HTML."""

import re
from html import unescape


def extract_text(html):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.S)).split())
