import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from ecpc_core import load_predictor
from ecpc_core.photos import backbone
from tests.support.browser import open_page, wait_until_idle
from tests.support.checked_pages import open_page_factory
from tests.support.photos import load_photo, make_photo_files, make_photo_zip, read_photo, write_files

# Replaces the camera with an animated canvas stream.
FAKE_CAMERA = """navigator.mediaDevices.getUserMedia = async () => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
  const pen = canvas.getContext("2d");
  setInterval(() => { pen.fillStyle = `hsl(${Date.now() % 360} 80% 50%)`; pen.fillRect(0, 0, 640, 480); }, 50);
  return (window.stream = canvas.captureStream());
};"""


def upload_file(page, key, name, content):
    page.get_by_test_id(f"{key}-upload").set_input_files({"name": name, "mimeType": "", "buffer": content})
    wait_until_idle(page)


@pytest.fixture
def example_page(app, page):
    backbone.fetch_weights()
    page.add_init_script(FAKE_CAMERA)
    return open_page(page, f"{app.url}/photos")


@pytest.fixture(scope="module")
def trained_page(app, browser):
    backbone.fetch_weights()
    with open_page_factory(browser) as create_page:
        page = open_page(create_page(), f"{app.url}/photos?source=own&alpha=0.2")
        upload_file(page, "zip", "bins.zip", make_photo_zip())
        expect(page.get_by_test_id("outcomes")).to_be_visible(timeout=120_000)
        yield page


def test_uploaded_photo_matches_library_prediction(example_page):
    upload_file(example_page, "photo", "can.webp", read_photo("metal", 7))
    expected = load_predictor("trashnet").predict([load_photo("metal", 7)]).labels(0.05)[0]
    expect(example_page.get_by_test_id("prediction-set")).to_have_attribute("data-labels", ",".join(expected))


def test_non_image_upload_shows_error(example_page):
    upload_file(example_page, "photo", "notes.txt", b"not an image")
    expect(example_page.locator(".viewfinder .problem")).to_contain_text("notes.txt")


def test_camera_streams_until_sample_is_selected(example_page):
    revision = int(example_page.get_by_test_id("photo").get_attribute("data-revision"))
    example_page.get_by_test_id("camera").click()
    example_page.wait_for_function(f"document.querySelector('.viewfinder img').dataset.revision > {revision + 1}")
    example_page.locator(".photo-choices .tile").last.click()
    expect(example_page.get_by_test_id("truth")).to_contain_text("an astronaut")
    example_page.wait_for_function("!stream.active")


def test_ood_sample_gets_empty_set(example_page):
    example_page.locator(".photo-choices .tile").last.click()
    expect(example_page.get_by_test_id("truth")).to_contain_text("an astronaut")
    expect(example_page.get_by_test_id("prediction-set")).to_have_attribute("data-labels", "")


def test_training_adds_nothing_to_url(trained_page):
    assert urlsplit(trained_page.url).query == "alpha=0.2&source=own"


def test_trained_model_is_private_to_session(trained_page, page):
    expect(open_page(page, trained_page.url).get_by_test_id("outcomes")).to_have_count(0)


def test_downloaded_model_opens_in_another_session(trained_page, page):
    with trained_page.expect_download() as download:
        trained_page.get_by_role("button", name="Model (zip)").click()
    upload_file(open_page(page, trained_page.url), "zip", "model.zip", download.value.path().read_bytes())
    page.get_by_role("link", name="cases and cost").click()
    expect(page).to_have_url(re.compile("choose-alpha"))
    expect(page.get_by_test_id("view")).to_contain_text("bins.zip")


@pytest.fixture
def form_page(app, page):
    return open_page(page, f"{app.url}/photos?source=own")


def test_second_directory_replaces_first(form_page, tmp_path):
    for root, class_names in {"first": ("cardboard", "glass"), "second": ("metal", "paper")}.items():
        directory = write_files(make_photo_files(5, class_names), tmp_path / root)
        form_page.get_by_test_id("zip-folder-upload").set_input_files(directory)
        expect(form_page.locator(".table tbody th")).to_have_text(list(class_names))


def test_thumbnail_button_removes_photo(form_page):
    upload_file(form_page, "class-0", "can.webp", read_photo("metal", 7))
    form_page.get_by_role("button", name="Remove can.webp").click()
    expect(form_page.get_by_test_id("photos-0")).to_have_count(0)


def test_data_deletion_clears_errors(form_page):
    form_page.get_by_role("button", name=re.compile("^(Train|Download and train)$")).click()
    expect(form_page.get_by_text("Add photos first")).to_be_visible()
    form_page.get_by_role("button", name="Delete my data now").click()
    form_page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(form_page.get_by_text("Add photos first")).to_have_count(0)


def test_tab_change_leaves_only_source_in_url(app, page):
    open_page(page, f"{app.url}/photos?blur=3&noise=0.1").get_by_role("button", name="Train on your photos").click()
    expect(page).to_have_url(f"{app.url}/photos?source=own")
