import html
import re
from urllib.parse import parse_qsl

import pytest

from ecpc_core.digits.datasets import mnist_test
from ecpc_core.digits.splits import with_papers_split
from ecpc_core.experiments.results import load_metrics, load_result
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.serialization import to_json
from ecpc_ui.site import PAGES
from ecpc_ui.views.playground import view as playground_view
from ecpc_ui.views.playground.inputs import PlaygroundState


@pytest.fixture
def render(run_page):
    _, (panel,) = run_page(PAGES["paper"])

    def render_json(**values):
        state, invalid_keys = panel.parse_state(panel.format_values(values))
        assert not invalid_keys
        return to_json(serialize_blocks(panel.render(state)))

    return render_json


def test_table_one_shows_published_and_measured_sizes(render):
    assert "12,000</span></td><td><b>12,000" in render(table="data")


def test_table_two_shows_published_and_measured_values(render):
    assert f"69.39</span></td><td><b>{100 * load_metrics('mnist-lenet', 'foreign')['singleton_share']:.2f}<" in render()


def test_table_two_flags_errata(render):
    output = render()
    assert "88.58\N{NO-BREAK SPACE}†" in output
    assert "cannot exceed the mean set size" in output


def test_titanic_table_warns_that_values_are_not_comparable(render):
    assert "not directly comparable" in render(table="titanic")


def test_table_three_shows_published_and_measured_values(render):
    accuracy = load_metrics("mnist-bayesian", "test")["accuracy"]
    assert f"95.9</span></td><td><b>{100 * accuracy:.2f}<" in render(table="baselines")


def test_table_three_reports_reversed_ranking(render):
    assert "Dropout now beats the LeNet" in render(table="baselines")


def test_splits_section_includes_ood_data(render):
    assert "517 forest fires" in render(part="splits")


@pytest.mark.parametrize(("p_value_type", "series_count"), [("largest", 3), ("true", 2), ("smoothed", 2)])
def test_ood_data_has_histogram_of_largest_p_value_only(render, p_value_type, series_count):
    assert render(part="p-values", whose=p_value_type).count('"type":"bar"') == 6 * series_count


def test_pipeline_shows_predicted_set(render):
    (label,) = load_pretrained("mnist-paper").predict(mnist_test()[[1]].images).sets(0.01)[0].nonzero()[0]
    assert f"It is a {label}" in render(part="pipeline", digit=1)


def test_empty_set_gallery_shows_baseline_prediction(render):
    index = int(
        (with_papers_split(load_pretrained("mnist-paper")).test_prediction.sets(0.01).sum(axis=1) == 0).argmax()
    )
    output = render(part="digits").split("Figure 5")[1]
    assert f"digit={index}&amp;" in output
    assert f"{load_result('mnist-dropout')['test_percent'][index]}% confident" in output


def test_empty_set_links_give_empty_sets_in_playground(render):
    queries = re.findall(r'href=\\"\./\?(.*?)\\"', render(part="digits").split("Figure 5")[1])
    assert len(queries) == 8
    for query in queries:
        values = dict(parse_qsl(html.unescape(query)))
        state = PlaygroundState(**{key: getattr(PlaygroundState, key).parse(text) for key, text in values.items()})
        assert not playground_view.render(state)[0].comparison.prediction.sets(state.alpha).any()
