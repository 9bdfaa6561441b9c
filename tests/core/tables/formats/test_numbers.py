"""Typed amounts, in the commands and in the pages' number fields."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import ecpc_ui
from ecpc_core.errors import InputError
from ecpc_core.tables.formats.numbers import format_amount, parse_amount

AMOUNTS = {
    **dict.fromkeys(["250", "€250", "250 €", "US$250", "₹ 250", "250 CHF", "EUR 250,00", "2.5e2"], 250),
    **dict.fromkeys(["10 000", "10\u202f000", "10'000", "10.000,00", "$10,000.00"], 10_000),
    **{"2,5": 2.5, "0.125": 0.125, "12.3450": 12.345, "1.000.000": 10**6},
    **dict.fromkeys(["10.000", "10,000", "€10.000"], "could be 10 or 10000"),
    **{"12.345": "could be 12.3450 or 12345"},
    **dict.fromkeys(["", "ten", "10k", "5%", "inf", "1,2,3"], "number"),
}


@pytest.mark.parametrize(("text", "expected"), AMOUNTS.items())
def test_parse_amount_reads_or_rejects(text, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            parse_amount(text)
    else:
        assert parse_amount(text) == parse_amount(format_amount(expected)) == expected


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_number_field_agrees_with_parse_amount():
    source = (Path(ecpc_ui.__file__).parent / "static/scripts/numbers.js").read_text(encoding="utf-8")
    source += (
        f"console.log(JSON.stringify({json.dumps(list(AMOUNTS))}.map((text) => read(text, {{low: 0, high: 1e9}}))))"
    )
    output = subprocess.check_output(["node", "--input-type=module"], input=source, encoding="utf-8")
    for (text, expected), result in zip(AMOUNTS.items(), json.loads(output), strict=True):
        assert expected in result["problem"] if isinstance(expected, str) else result == {"value": expected}, text
