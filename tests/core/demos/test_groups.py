import numpy as np
import pytest

from ecpc_core.conformal.calibration import MondrianCalibration
from ecpc_core.demos import groups

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")

for_each_population = pytest.mark.parametrize("name", ["clothes", "digits", "passengers", "fates"])


@for_each_population
def test_pooled_calibration_has_marginal_coverage(name):
    assert groups.compare_groups(name, 400, 0.1).pooled.coverage == pytest.approx(0.9, abs=0.015)


@for_each_population
def test_mondrian_calibration_corrects_undercovered_categories(name):
    comparison = groups.compare_groups(name, 400, 0.1)
    assert comparison.pooled.coverages.min() < 0.87 < comparison.mondrian.coverages.min()
    assert comparison.pooled.is_undercovered.any()
    assert not comparison.mondrian.is_undercovered.any()


@for_each_population
def test_small_calibration_set_reports_undersized_categories(name):
    assert not groups.compare_groups(name, 400, 0.1).undersized_count
    assert groups.compare_groups(name, 10, 0.1).undersized_count


@pytest.mark.parametrize(("name", "n"), [("clothes", 120), ("passengers", 60)])
def test_vectorized_thresholds_match_mondrian_calibration(name, n):
    examples, covered_count, label_count = groups.load_population(name), 0, 0
    for rows in groups.sample_splits(name):
        held_out, test = rows[:n], rows[-groups.N_TEST :]
        true_cells = held_out, examples.labels[held_out]
        calibration = MondrianCalibration(examples.scores[true_cells], examples.categories[true_cells])
        sets = calibration.sets(examples.scores[test], examples.categories[test], 0.1)
        covered_count += sets[np.arange(len(test)), examples.labels[test]].sum()
        label_count += sets.sum()
    mondrian = groups.compare_groups(name, n, 0.1).mondrian
    assert mondrian.covered.sum() == covered_count
    assert mondrian.set_size * mondrian.counts.sum() == pytest.approx(label_count)


def test_pooled_calibration_undercovers_shirts_and_overcovers_easy_classes():
    comparison = groups.compare_groups("clothes", 400, 0.1)
    coverage = dict(zip(comparison.names, comparison.pooled.coverages, strict=True))
    assert min(coverage["trousers"], coverage["bag"]) > 0.97
    assert coverage["shirt"] == min(coverage.values()) < 0.8


def test_mondrian_calibration_enlarges_shirt_sets():
    comparison = groups.compare_groups("clothes", 400, 0.1)
    shirt = comparison.names.index("shirt")
    assert comparison.mondrian.set_sizes[shirt] > 1.2 * comparison.pooled.set_sizes[shirt]
