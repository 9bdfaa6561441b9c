"""The playground in Chromium, with mouse, touch and keyboard input."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from scipy.stats import dirichlet

from ecpc_core.digits.datasets import FASHION, MNIST, mnist_test
from ecpc_core.digits.shifts import Shift
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.uncertainty_gauges import MAX_PLOTTED_EVIDENCE
from ecpc_ui.views.playground.examples import CLEAN, HARD, SHOE
from tests.support.browser import PHONE, drag_slider, open_page, swipe_element, wait_until_idle
from tests.support.playground_client import make_two_digit_jpeg

SEVEN = [(0.25, 0.2), (0.75, 0.2), (0.42, 0.85)]
SIDEWAYS_PHONE = PHONE | {"viewport": {"width": 664, "height": 390}}
# Returns the tokens and controls in the viewport, including the navigation, field values and generated braces.
FIRST_SCREEN_SCRIPT = """() => {
  const isInViewport = (box) => box.width > 1 && box.height > 1 && box.bottom > 0 && box.top < innerHeight;
  const isVisible = (node) => node.checkVisibility({ visibilityProperty: true });
  const findVisible = (selector) =>
    [...document.querySelectorAll(selector)]
      .filter(isVisible)
      .filter((node) => isInViewport(node.getBoundingClientRect()));
  const texts = findVisible("input[type=text]").map((field) => field.value);
  texts.push(...findVisible(".prediction .set").map(() => "{ }"));
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const [node, range] = [walker.currentNode, new Range()];
    range.selectNode(node);
    // Punctuation that directly follows an inline element belongs to that element's last token.
    const text = node.previousSibling ? node.data.replace(/^[:.,]/, "") : node.data;
    const isSkipLink = text === "Skip to main content"; // displayed only while it has the focus
    if (!isSkipLink && isVisible(node.parentElement) && isInViewport(range.getBoundingClientRect())) texts.push(text);
  }
  const controls = findVisible(
    "a[href], button, input, select, summary, [role=button], [data-testid=digit-canvas], [data-testid=stTopNavSection]",
  );
  return {
    tokens: texts.join(" ").split(/\\s+/).filter(Boolean),
    controls: controls
      .filter((node) => !controls.some((other) => other !== node && other.contains(node)))
      .map((node) => node.dataset.testid ?? node.textContent),
  };
}"""


def locate_set(page):
    return page.get_by_test_id("prediction-set")


def get_revision(page):
    return int(locate_set(page).get_attribute("data-revision"))


def to_page_coordinates(page, points):
    box = page.get_by_test_id("digit-canvas").bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]


def draw_stroke(page, points, release=True):
    first, *rest = to_page_coordinates(page, points)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=12)
    if release:
        page.mouse.up()
    wait_until_idle(page)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    wait_until_idle(page)


def draw_by_touch(page, points):
    touch = page.context.new_cdp_session(page)
    corners = to_page_coordinates(page, points)
    path = np.vstack([np.linspace(start, end, 10) for start, end in itertools.pairwise(corners)])
    for index, (x, y) in enumerate(path):
        event_type = "touchMove" if index else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def follow_link(page, query):
    """Open a link within the app, which is much faster than a full page load."""
    page.evaluate("to => { history.pushState({}, '', to); dispatchEvent(new PopStateEvent('popstate')); }", f"/{query}")
    wait_until_idle(page)


def encode_png(image):
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def upload_image(page, content):
    page.get_by_test_id("picture-upload").set_input_files(
        {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": content}
    )


def enter_value(page, key, value):
    page.get_by_test_id(f"{key}-entry").fill(value)
    page.keyboard.press("Enter")


@pytest.mark.parametrize("width", [1366, 1024])
def test_initial_view_fits_viewport(app, new_page, width):
    page = open_page(new_page(viewport={"width": width, "height": 768}), app.url)
    expect(locate_set(page)).to_contain_text(" or a")
    sliders = [f"{key}-slider" for key in ("alpha", "rotation", "noise")]
    for name in ("digit-canvas", "prediction-set", "uncertainty", "dirichlet", "best-guess", "guarantee", *sliders):
        expect(page.get_by_test_id(name)).to_be_in_viewport(ratio=1)


def test_first_screen_has_at_most_120_words_and_22_controls(app, page):
    open_page(page, app.url)
    expect(page.get_by_test_id("stHeader").get_by_text("Present")).to_be_visible()
    expect(page.get_by_test_id("best-guess")).to_contain_text("Wrong")
    screen = page.evaluate(FIRST_SCREEN_SCRIPT)
    assert {"Explore", "Dirichlet", "0.01"} <= set(screen["tokens"])
    assert len(screen["tokens"]) <= 120, screen["tokens"]
    assert len(screen["controls"]) <= 22, screen["controls"]


def test_link_selects_image(app, page):
    open_page(page, f"{app.url}/?rotation=45").wait_for_url("**digit=5745**")
    expected_by_query = {
        "": ("mnist", "digit", HARD["digit"]),
        "?source=mnist": ("mnist", "digit", 0),
        "?alpha=0.02": ("mnist", "digit", 5745),
        "?digit=0": ("mnist", "digit", 0),
        "?item=7": ("fashion", "item", 7),
        "?model=fashion": ("fashion", "item", 155),
    }
    for query, (source, key, index) in expected_by_query.items():
        follow_link(page, query)
        expect(page.get_by_test_id(f"{key}-entry")).to_have_value(str(index))
        assert f"source={source}" in page.url


def test_draw_link_opens_empty_pad_and_is_kept_in_url(app, page):
    expect(locate_set(open_page(page, f"{app.url}/?source=draw"))).to_contain_text("Draw a digit")
    assert page.url.endswith("?source=draw")
    draw_stroke(page, SEVEN)
    follow_link(page, "?source=draw")
    expect(locate_set(page)).to_contain_text("Draw a digit")


def test_term_shows_definition_on_hover_and_focus(app, page):
    term, tooltip = open_page(page, app.url).get_by_role("button", name="p-values"), page.get_by_role("tooltip")
    term.hover()
    expect(tooltip).to_contain_text("not the probability")
    page.mouse.move(0, 0)
    expect(tooltip).to_be_hidden()
    page.get_by_test_id("noise-slider").press("Tab")
    expect(tooltip).to_contain_text("not the probability")
    page.keyboard.press("Escape")
    expect(tooltip).to_be_hidden()


def test_phone_shows_definition_and_shoe_with_one_tap(app, new_page):
    page = open_page(new_page(**PHONE), app.url)
    shoe = page.get_by_role("button", name="A shoe")
    expect(shoe).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="set", exact=True).tap()
    expect(page.get_by_role("tooltip")).to_be_in_viewport(ratio=1)
    page.get_by_role("heading", level=1).tap()
    expect(page.get_by_role("tooltip")).to_be_hidden()
    shoe.tap()
    expect(locate_set(page)).to_contain_text("I don't know")


def test_dirichlet_shading_matches_scipy_density(app, page):
    script = """(canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return [canvas.width, ...data.filter((_, index) => index % 4 === 3)];
    }"""
    width, *values = open_page(page, app.url).get_by_test_id("dirichlet").locator("canvas").evaluate(script)
    opacity = np.reshape(values, (-1, width))
    y, x = (np.indices(opacity.shape) + 0.5) / np.reshape(opacity.shape, (2, 1, 1))
    points = np.stack([1 - y, (1 + y) / 2 - x, x - (1 - y) / 2])
    is_inside = (points > 0.001).all(axis=0)
    evidence = np.sort(load_pretrained("mnist").predict(MNIST.held_out[[HARD["digit"]]].images).evidence[0])[:-4:-1]
    density = dirichlet.pdf(points[:, is_inside], 1 + MAX_PLOTTED_EVIDENCE * evidence / evidence.sum()) / 2
    np.testing.assert_allclose(opacity[is_inside], 255 * density / (density + 2), atol=3)


def test_explanation_is_sent_only_while_in_viewport(app, page):
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", frames.append))
    enter_value(open_page(page, f"{app.url}/?numbers=1"), "rotation", "5")
    wait_until_idle(page)
    assert not any("Credibility" in str(frame) for frame in frames)
    page.get_by_text("All the numbers").scroll_into_view_if_needed()
    expect(page.get_by_text("Credibility", exact=True)).to_be_visible()
    expect(page.get_by_test_id("summary-alpha-slider")).to_be_in_viewport()
    assert "explanation" not in page.url


def test_set_updates_while_drawing(app, page):
    draw_stroke(open_page(page, app.url), SEVEN, release=False)
    expect(locate_set(page)).to_have_attribute("data-labels", "7")
    expect(locate_set(page)).to_contain_text("It is a 7")
    expect(page.get_by_test_id("guarantee")).to_contain_text("No guarantee")
    assert get_revision(page) > 2
    page.mouse.up()
    expect(page.get_by_test_id("announcer")).to_contain_text("It is a 7")


def test_undo_reverts_stroke_and_clear(app, page):
    draw_stroke(open_page(page, app.url), SEVEN)
    draw_stroke(page, [(0.05, 0.05), (0.95, 0.95), (0.05, 0.95), (0.95, 0.05), (0.05, 0.5), (0.95, 0.5)])
    expect(locate_set(page)).not_to_have_attribute("data-labels", "7")
    page.get_by_role("button", name="Undo").click()
    expect(locate_set(page)).to_have_attribute("data-labels", "7")
    page.get_by_role("button", name="Clear").click()
    expect(locate_set(page)).to_contain_text("Draw a digit")
    page.get_by_role("button", name="Undo").click()
    expect(locate_set(page)).to_have_attribute("data-labels", "7")


def test_leaving_example_restores_drawing_and_resets_only_shift(app, page):
    draw_stroke(open_page(page, f"{app.url}/?alpha=0.02"), SEVEN)
    for example in ("A rotated digit", "A noisy digit"):
        click_button(page, example)
        click_button(page, "Draw")
        expect(locate_set(page)).to_have_attribute("data-labels", "7")
        for key, value in (("alpha", "0.02"), ("rotation", "0"), ("noise", "0")):
            expect(page.get_by_test_id(f"{key}-entry")).to_have_value(value)


def test_upload_button_and_empty_sheet_open_file_chooser(app, page):
    with open_page(page, app.url).expect_file_chooser():
        click_button(page, "Upload")
    with page.expect_file_chooser():
        page.mouse.click(*to_page_coordinates(page, [(0.5, 0.5)])[0])


def test_undo_restores_drawing_replaced_from_example(app, page):
    draw_stroke(open_page(page, f"{app.url}/?alpha=0.02"), SEVEN)
    click_button(page, "A shoe")
    draw_stroke(page, [(0.1, 0.1), (0.9, 0.9), (0.1, 0.9)])
    click_button(page, "Undo")
    expect(locate_set(page)).to_have_attribute("data-labels", "7")


def test_suggestion_button_switches_to_fashion_model(app, page):
    open_page(page, f"{app.url}/?source=fashion&item=181")
    expect(locate_set(page)).to_contain_text("Our model")
    click_button(page, "Ask the clothes model")
    expect(locate_set(page)).to_contain_text("Clothes model")
    expect(locate_set(page)).to_have_attribute("data-labels", "ankle boot")
    click_button(page, "A digit")
    expect(locate_set(page)).to_contain_text("I don't know")


def test_swipe_over_example_preserves_drawing(app, new_page):
    page = open_page(new_page(**PHONE), f"{app.url}/?drawing=QDPAM2vZ")
    click_button(page, "A shoe")
    swipe_element(page, page.get_by_test_id("digit-canvas"), dy=-80)
    expect(page.get_by_test_id("truth")).to_contain_text("ankle boot")
    click_button(page, "Draw")
    expect(locate_set(page)).to_have_attribute("data-labels", "7")


def test_set_stays_in_phone_viewport_while_sliders_move(app, new_page):
    page = open_page(new_page(**PHONE), f"{app.url}/?drawing=QDPAM2vZ")
    for key in ("rotation", "noise", "alpha"):
        slider, entry = page.get_by_test_id(f"{key}-slider"), page.get_by_test_id(f"{key}-entry")
        before = entry.input_value()
        slider.evaluate("slider => slider.scrollIntoView({block: 'center'})")
        swipe_element(page, slider, 0.3, dx=30)
        expect(entry).not_to_have_value(before)
        expect(locate_set(page)).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("device", [PHONE, SIDEWAYS_PHONE], ids=["upright", "sideways"])
def test_touch_draws_without_scrolling(app, new_page, device):
    page = open_page(new_page(**device), app.url)
    draw_by_touch(page, SEVEN[::-1])
    expect(locate_set(page)).to_have_attribute("data-labels", "7")
    for part in (locate_set(page), page.get_by_test_id("digit-canvas"), page.get_by_role("button", name="Clear")):
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollTop") == 0


def test_touch_draws_over_example_after_earlier_drawing(app, new_page):
    page = open_page(new_page(**PHONE), f"{app.url}/?drawing=gCCA4A")
    click_button(page, "Clean digit")
    draw_by_touch(page, SEVEN)
    expect(locate_set(page)).to_have_attribute("data-labels", "7")


def test_refused_upload_shows_message_in_scrolled_phone_viewport(app, new_page):
    page = open_page(new_page(**PHONE), app.url)
    page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 250)")
    upload_image(page, b"not an image")
    expect(page.get_by_test_id("notice")).to_contain_text("previous image")
    expect(page.get_by_test_id("notice")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("key", ["rotation", "noise"])
def test_slider_updates_set_during_drag_and_ends_on_last_value(app, page, key):
    open_page(page, f"{app.url}/?source=mnist&digit={CLEAN['digit']}&model=mnist-logistic&alpha=0.001")
    expect(page.get_by_test_id("guarantee")).to_contain_text("Guarantee: on average, 99.9%")
    drag_slider(page, page.get_by_test_id(f"{key}-slider"), 0.02, 0.3, steps=40, release=False)
    wait_until_idle(page)
    assert get_revision(page) > 3
    shift = Shift(**{key: float(page.get_by_test_id(f"{key}-entry").input_value())})
    set_mask = (
        load_pretrained("mnist-logistic").predict(shift.apply(mnist_test()[[CLEAN["digit"]]].images)).sets(0.001)[0]
    )
    assert locate_set(page).get_attribute("data-labels") == ",".join(map(str, np.flatnonzero(set_mask)))
    expect(page.get_by_test_id("guarantee")).to_contain_text("No guarantee")


def test_alpha_slider_sends_no_request(app, page):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", sent.append))
    open_page(page, f"{app.url}/?source=mnist&digit=8&model=mnist-logistic")
    model, measured = load_pretrained("mnist-logistic"), page.get_by_test_id("measured")
    expect(measured).to_contain_text(f"{model.test_profile.get_metrics(0.01).coverage:.2%}")
    page.on("request", lambda request: sent.append(request.url))
    sent.clear()
    strip = page.get_by_test_id("strip").inner_text()
    drag_slider(page, page.get_by_test_id("alpha-slider"), 0.5, 0.8)
    assert page.get_by_test_id("strip").inner_text() != strip
    assert not [
        message
        for message in sent
        if "live/" in str(message) or ('"state"' in str(message) and '"beat"' not in str(message))
    ]


def test_alpha_entry_gives_same_set_and_coverage_as_library(app, page):
    open_page(page, f"{app.url}/?source=mnist&digit=8&model=mnist-logistic")
    model, measured = load_pretrained("mnist-logistic"), page.get_by_test_id("measured")
    prediction = model.predict(mnist_test()[[8]].images)
    boundary_alpha = float(np.sort(prediction.p_values[0])[-2])
    for alpha in (0.003, boundary_alpha, 0.5):
        enter_value(page, "alpha", repr(alpha))
        assert locate_set(page).get_attribute("data-labels") == ",".join(
            map(str, np.flatnonzero(prediction.sets(alpha)))
        )
        expect(measured).to_contain_text(f"measured {model.test_profile.get_metrics(alpha).coverage:.2%}")


def test_invalid_alpha_is_rejected_with_message(app, page):
    open_page(page, app.url)
    for text in ("0", "1.5", "-1", ""):
        enter_value(page, "alpha", text)
        expect(page.get_by_text("from 0.0001 to 0.5")).to_be_visible()
        expect(page.get_by_test_id("alpha-entry")).to_have_value("0.01")


def test_examples_details_and_sliders_work_by_keyboard(app, page):
    open_page(page, app.url).get_by_role("button", name="A shoe").press("Enter")
    expect(locate_set(page)).to_contain_text("I don't know")
    page.get_by_text("All the numbers").press("Enter")
    for term in ("Uncertainty", "Credibility", "Confidence", "Total evidence"):
        expect(page.get_by_text(term, exact=True)).to_be_visible()
    page.get_by_test_id("rotation-slider").press("ArrowRight")
    expect(page.get_by_test_id("rotation-entry")).to_have_value("1")


def test_valid_upload_clears_error_notice(app, page):
    upload_image(open_page(page, app.url), b"not a picture")
    expect(page.get_by_test_id("notice")).to_contain_text("not an image")
    upload_image(page, make_two_digit_jpeg())
    expect(page.get_by_test_id("notice")).to_be_hidden()


def upload_and_crop(page):
    """Upload an image of a 7 and a 2, and crop it to the 2."""
    upload_image(page, make_two_digit_jpeg())
    click_button(page, "Crop…")
    box = page.get_by_test_id("crop-area").bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 5, box["y"] + box["height"] + 5, steps=3)
    page.mouse.up()
    click_button(page, "Read this part")
    expect(locate_set(page)).to_have_attribute("data-labels", "2")
    page.wait_for_url("**picture=**")


def test_invalid_upload_preserves_cropped_image(app, page):
    upload_and_crop(open_page(page, app.url))
    upload_image(page, b"not a picture")
    expect(page.get_by_test_id("notice")).to_be_visible()
    expect(locate_set(page)).to_have_attribute("data-labels", "2")


def test_url_contains_only_input_of_current_tab(app, page):
    upload_and_crop(open_page(page, app.url))
    click_button(page, "Draw")
    draw_stroke(page, SEVEN)
    page.wait_for_url("**drawing=**")
    assert "picture" not in page.url
    click_button(page, "Upload")
    expect(locate_set(page)).to_have_attribute("data-labels", "2")
    page.wait_for_url("**source=upload**")
    assert "drawing" not in page.url


def test_url_reproduces_drawing_in_another_browser(app, new_page):
    page = open_page(new_page(), app.url)
    draw_stroke(page, SEVEN)
    enter_value(page, "noise", "0.1")
    enter_value(page, "alpha", "0.002")
    page.wait_for_url("**alpha=0.002**")
    wait_until_idle(page)
    other = open_page(new_page(), page.url)
    for tab in (page, other):
        expect(tab.get_by_test_id("noise-entry")).to_have_value("0.1")
    assert len({tab.locator(".p-values").get_attribute("aria-label") for tab in (page, other)}) == 1


def test_cancelling_blank_crop_keeps_answer_and_leaves_no_message(app, page):
    image = Image.new("L", (400, 200), "white")
    ImageDraw.Draw(image).line([(200 * x, 200 * y) for x, y in SEVEN], "black", 14)
    upload_image(open_page(page, app.url), encode_png(image))
    click_button(page, "Crop…")
    for _ in range(12):
        page.get_by_test_id("crop-area").press("ArrowRight")
    click_button(page, "Read this part")
    expect(page.get_by_role("dialog").get_by_text("blank")).to_be_visible()
    page.get_by_test_id("crop-area").press("ArrowLeft")
    expect(page.get_by_role("dialog").get_by_text("blank")).to_be_hidden()
    click_button(page, "Cancel")
    expect(locate_set(page)).to_have_attribute("data-labels", "7")
    expect(page.get_by_test_id("notice")).to_be_hidden()


def test_clothes_model_classifies_upload_after_reload(app, page):
    boot = Image.fromarray(np.pad(FASHION.held_out[[SHOE["item"]]].pixels[0], 6))
    upload_image(open_page(page, app.url), encode_png(boot))
    page.wait_for_url("**clothes_picture=**")
    click_button(open_page(page, page.url), "Ask the clothes model")
    expect(locate_set(page)).to_have_attribute("data-labels", "ankle boot")
