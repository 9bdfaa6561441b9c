"""Programs copied from a released manual or notebook print what they printed in that release."""

import pytest

from tests.compatibility.examples import RELEASED, is_same_number, read_example, run_example, split_numbers


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*.txt")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_example_prints_recorded_output(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, recorded_output = read_example(path)
    expected_texts, expected_numbers = split_numbers(recorded_output)
    actual_texts, actual_numbers = split_numbers(run_example(code))
    assert actual_texts == expected_texts
    pairs = zip(expected_numbers, actual_numbers, strict=True)
    assert [pair for pair in pairs if not is_same_number(*pair)] == []


@pytest.mark.parametrize(
    ("expected", "actual", "is_same"),
    [("0.901", "0.902", True), ("0.901", "0.904", False), ("12", "13", False), ("0.1", "0.2", False)],
)
def test_comparison_allows_only_rounding_error(expected, actual, is_same):
    assert is_same_number(expected, actual) is is_same
