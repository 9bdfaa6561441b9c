import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from ecpc_core.predictions.calibration import calibrate_predictions
from tests.support.browser import PHONE, open_page, wait_until_idle
from tests.support.checked_pages import open_page_factory

CLASSES = ["<img src=x onerror=alert(1)>", "=1+1", "**NA** é"]
FIND_OVERFLOWING_CELLS = """view => [...view.querySelectorAll("td, th")]
    .filter(cell => cell.scrollWidth > cell.clientWidth + 1 || cell.clientHeight > 300).map(cell => cell.innerText)"""
CHOOSE_ALPHA_LINK = "what they mean in cases and cost"


def build_predictions_csv(classes=CLASSES):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.dirichlet([1, 1, 1], 300), columns=classes)
    table["label"] = [rng.choice(classes, p=row) for row in table.to_numpy()]
    return table.to_csv(sep=";", decimal=",").encode("utf-8-sig")


def upload_predictions(page, name, content):
    page.get_by_test_id("predictions-upload").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
    expect(page.get_by_test_id("result")).to_contain_text(name)
    return page


def download_file(page, label, path):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).click()
    download.value.save_as(path)
    return path


def read_class_names(page):
    return page.locator(".bars").last.locator("tbody th").all_inner_texts()


@pytest.fixture(scope="module")
def create_shared_page(browser):
    with open_page_factory(browser) as create_page:
        yield create_page


@pytest.fixture(scope="module")
def result_page(app, create_shared_page):
    page = open_page(create_shared_page(), f"{app.url}/your-data")
    return upload_predictions(page, "*mine*.csv", build_predictions_csv())


@pytest.fixture(scope="module")
def downloaded_sets(result_page, tmp_path_factory):
    return pd.read_csv(
        download_file(result_page, "Every row's set", tmp_path_factory.mktemp("sets") / "s.csv"), sep=";"
    )


@pytest.fixture(scope="module")
def offline_report(result_page, create_shared_page, tmp_path_factory):
    path = download_file(result_page, "Report", tmp_path_factory.mktemp("report") / "report.html")
    page = create_shared_page(offline=True, java_script_enabled=False)
    page.goto(path.as_uri())
    return page


@pytest.fixture(scope="module")
def choose_alpha_page(app, create_shared_page):
    page = open_page(create_shared_page(), f"{app.url}/your-data")
    page.get_by_role("button", name="Try the example").click()
    page.get_by_role("link", name=CHOOSE_ALPHA_LINK).click()
    expect(page.get_by_test_id("recommendation")).to_be_visible()
    return page


@pytest.fixture(scope="module")
def phone_page(app, create_shared_page):
    page = open_page(create_shared_page(**PHONE), f"{app.url}/your-data")
    return upload_predictions(page, f"{'export_' * 20}.csv", build_predictions_csv([letter * 90 for letter in "abc"]))


def test_coverage_matches_library(result_page):
    expected = calibrate_predictions(build_predictions_csv()).measure(0.1).coverage
    expect(result_page.get_by_test_id("view").locator(".stat strong").first).to_have_text(f"{expected:.1%}")


def test_page_escapes_class_names(result_page):
    assert read_class_names(result_page.get_by_test_id("view")) == CLASSES


def test_downloaded_sets_match_library(downloaded_sets):
    expected = calibrate_predictions(build_predictions_csv()).sets_table(0.1)
    assert downloaded_sets["prediction set"].tolist() == expected["prediction set"].tolist()


def test_downloaded_sets_escape_formulas(downloaded_sets):
    assert set(downloaded_sets["label"]) == {CLASSES[0], "'=1+1", CLASSES[2]}


def test_report_escapes_class_names(offline_report):
    assert read_class_names(offline_report) == CLASSES


def test_report_renders_offline_without_javascript(offline_report):
    expect(offline_report.locator(".outcomes svg")).to_be_visible()


def test_report_prints_on_at_most_three_pages(offline_report):
    assert 1 <= offline_report.pdf().count(b"/Type /Page\n") <= 3


def test_entered_costs_survive_navigation(choose_alpha_page):
    page = choose_alpha_page
    page.get_by_test_id("mistake-entry").fill("2500000000")
    page.keyboard.press("Enter")
    expect(page.get_by_test_id("recommendation")).to_contain_text("a mistake costs 2,500,000,000")
    page.go_back()
    page.get_by_role("link", name=CHOOSE_ALPHA_LINK).click()
    expect(page.get_by_test_id("recommendation")).to_contain_text("a mistake costs 2,500,000,000")


def test_model_is_private_to_session(choose_alpha_page, page):
    open_page(page, choose_alpha_page.url)
    expect(page.get_by_test_id("view")).to_contain_text("never included in a link")
    assert "clothing-predictions" not in page.content()


@pytest.mark.parametrize("button", ["Coverage", "Cases", "Change"])
def test_long_names_fit_phone_viewport(phone_page, button):
    phone_page.get_by_role("button", name=button, exact=True).click()
    wait_until_idle(phone_page)
    assert phone_page.get_by_test_id("panel").evaluate("panel => panel.scrollWidth <= innerWidth")
    assert phone_page.get_by_test_id("view").evaluate(FIND_OVERFLOWING_CELLS) == []


def test_report_with_long_names_fits_phone_viewport(phone_page, new_page, tmp_path):
    page = new_page(**PHONE)
    page.goto(download_file(phone_page, "Report", tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_upload_error_is_cleared_by_deleting_data(app, page):
    upload_predictions(open_page(page, f"{app.url}/your-data"), "mine.csv", build_predictions_csv())
    page.get_by_test_id("predictions-upload").set_input_files(
        {"name": "empty.csv", "mimeType": "text/csv", "buffer": b""}
    )
    expect(errors := page.locator(".drop .problem li")).to_contain_text("empty.csv")
    page.get_by_role("button", name="Delete my data now").click()
    page.locator("dialog").get_by_role("button", name="Delete my data now").click()
    expect(page.get_by_test_id("result")).to_have_count(0)
    assert errors.count() == 0


def test_encoding_menu_reads_file_in_another_code_page(app, create_shared_page):
    page = open_page(create_shared_page(), f"{app.url}/your-data")
    content = build_predictions_csv(["кошка", "собака", "лиса"]).decode("utf-8-sig").encode("cp1251")
    page.get_by_test_id("predictions-upload").set_input_files({"name": "a.csv", "mimeType": "", "buffer": content})
    page.get_by_test_id("encoding-menu").select_option(label='Cyrillic: "кошка", "собака", "лиса"')
    expect(page.get_by_test_id("result")).to_contain_text("a.csv")
    assert set(read_class_names(page)) == {"кошка", "собака", "лиса"}
