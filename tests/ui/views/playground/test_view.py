import re

import numpy as np
import pytest

from ecpc_core.digits.splits import pictures_of
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.controls import IMAGE_MODELS
from ecpc_ui.components.serialization import to_json
from ecpc_ui.views.playground import examples
from ecpc_ui.views.playground.inputs import PlaygroundState, get_model_tab, resolve_input
from ecpc_ui.views.playground.view import render
from tests.support.playground_client import PLAYGROUND


def parse_state(values):
    return PLAYGROUND.parse_state(PLAYGROUND.format_values(values))[0]


def render_view(values):
    view, *_ = serialize_blocks(render(parse_state(values)))
    return view, view["answer"]


EXAMPLES = [
    (examples.HARD, [2], "several"),
    (examples.CLEAN, [1], "one"),
    (examples.NOISY, [2, 3], "several"),
    (examples.ROTATED, [0], "empty"),
    (examples.SHOE, [0], "empty"),
    (examples.HARD_CLOTHES, [3], "several"),
    (examples.CLEAN_CLOTHES, [1], "one"),
    (examples.NOISY_CLOTHES, [2, 3], "several"),
    (examples.ROTATED_CLOTHES, [0], "empty"),
    (examples.DIGIT_FOR_CLOTHES, [0], "empty"),
]


@pytest.mark.parametrize(("example", "set_sizes"), [(example, set_sizes) for example, set_sizes, _ in EXAMPLES])
def test_example_has_expected_set(example, set_sizes):
    state = parse_state(example)
    model_input = resolve_input(state)
    set_mask = load_pretrained(state.model).predict(model_input.image[None]).sets(0.01)[0]
    assert set_mask.sum() in set_sizes
    assert not set_mask.any() or set_mask[model_input.true_label]


@pytest.mark.parametrize(("example", "color_name"), [(example, color_name) for example, _, color_name in EXAMPLES])
def test_example_has_expected_uncertainty_color(example, color_name):
    assert render_view(example)[1]["doubt"]["tint"].name == color_name


@pytest.fixture(scope="module", params=IMAGE_MODELS)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def views_by_split(model):
    """The views of the first and last image of the model's test and calibration splits."""
    splits, tab = pictures_of(load_pretrained(model)), get_model_tab(model)
    return {
        name: [
            render_view({"model": model, "source": tab.source, tab.key: index})[0]
            for index in (indices.min(), indices.max())
        ]
        for name, indices in (("test", splits.test_numbers), ("calibration", splits.calibration_numbers))
    }


@pytest.mark.parametrize(("split", "expected"), [("test", "Guarantee: on average"), ("calibration", "Not a fair test")])
def test_guarantee_is_claimed_for_test_split_only(views_by_split, split, expected):
    assert all(expected in view["answer"]["guarantee"] for view in views_by_split[split])


def test_next_example_is_in_test_split(model, views_by_split):
    key, test_indices = get_model_tab(model).key, pictures_of(load_pretrained(model)).test_numbers
    assert all(int(view["another"][key]) in test_indices for views in views_by_split.values() for view in views)


def test_other_model_is_not_suggested_for_own_dataset(views_by_split):
    assert all(view["ask"] is None for views in views_by_split.values() for view in views)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (examples.CLEAN | {"rotation": 360}, "Guarantee: on average"),
        (examples.CLEAN | {"rotation": 1}, "is rotated"),
        (examples.CLEAN | {"noise_mean": 0.02}, "has added noise"),
        (examples.SHOE, "is not a digit"),
        (examples.DIGIT_FOR_CLOTHES, "is not clothing"),
        ({"drawing": [[(9, 9), (9, 99)]]}, "your own drawing"),
        ({"source": "upload", "picture": np.eye(28)}, "your own upload"),
    ],
)
def test_note_gives_reason_for_no_guarantee(values, reason):
    assert reason in render_view(values)[1]["guarantee"]


def test_noise_pattern_is_independent_of_rotation_and_scale():
    def extract_noise(rotation, noise):
        clean, noisy = (
            resolve_input(parse_state({"source": "mnist", "rotation": rotation, "noise": level}))
            for level in (0, noise)
        )
        return (noisy.image - clean.image) / noise

    np.testing.assert_allclose(extract_noise(0, 0.5), extract_noise(77, 3), atol=1e-5)


def test_first_example_is_misclassified_by_confident_softmax_network():
    name, values = examples.EXAMPLES[0]
    guess = render_view(values)[1]["guess"]
    assert guess["outcome"] == ("Wrong", False), name
    assert "99% sure" in guess["sentence"]


def test_noise_takes_clean_example_through_several_set_sizes():
    noise_levels = PlaygroundState.noise.serialize()["stops"]
    images = np.stack([resolve_input(parse_state(examples.CLEAN | {"noise": noise})).image for noise in noise_levels])
    sizes = load_pretrained("mnist").predict(images).sets(0.01).sum(axis=1)
    assert (sizes[0], sizes[-1]) == (1, 0)
    assert {2, 3, 4} <= set(sizes)
    assert (sizes > 1).mean() > 0.25


@pytest.mark.parametrize("example", [examples.HARD, examples.SHOE, examples.HARD_CLOTHES])
def test_outcome_matches_set_at_every_alpha(model, example):
    values = example | {"model": model}
    sets, true_label = render_view(values)[1]["sets"], resolve_input(parse_state(values)).true_label
    for alpha, sentence, note_index in sets["steps"]:
        expected = sentence == "I don't know" if isinstance(true_label, str) else sets["pValues"][true_label] > alpha
        assert sets["notes"][note_index][2][1] == expected


@pytest.mark.parametrize("noise", [0, 0.3, 0.8, 4])
def test_frame_is_smaller_than_3_kb_before_compression(model, noise):
    example = examples.HARD_CLOTHES if model == "fashion" else examples.HARD
    state = parse_state(example | {"model": model, "noise": noise, "numbers": True})
    assert len(to_json(serialize_blocks(render(state))).encode()) < 2900


def test_explanation_has_no_decimal_that_looks_like_thousands(model):
    state = parse_state(examples.HARD | {"model": model, "numbers": True, "explanation_visible": True})
    table = next(block["html"] for block in serialize_blocks(render(state))[1:] if "<table>" in block["html"])
    assert not re.search(r">\d+\.\d{3}<", table)


@pytest.mark.parametrize(("model_name", "expected"), [("mnist", 0), ("fashion", 1)])
def test_upload_is_framed_for_selected_model(model_name, expected):
    images = {"picture": np.zeros((28, 28)), "clothes_picture": np.ones((28, 28))}
    assert resolve_input(parse_state(images | {"source": "upload", "model": model_name})).image.mean() == expected


def test_link_with_one_uploaded_image_works_for_clothes_model():
    state = parse_state({"source": "upload", "model": "fashion", "picture": np.eye(28)})
    np.testing.assert_array_equal(resolve_input(state).image, np.eye(28))
