"""The structure that every lesson must have."""

import pytest

from ecpc_core.locations import ASSETS, ROOT
from ecpc_ui.site import LESSONS, SECTIONS
from tests.support.lessons import LESSON_PATHS, open_lesson

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")


@pytest.fixture(scope="module", params=LESSON_PATHS)
def driver(request):
    return open_lesson(request.param)


@pytest.fixture(scope="module")
def blocks_by_step(driver):
    steps = enumerate(driver.lesson.steps, 1)
    return [driver.render_all_blocks(**step.values, step=number) for number, step in steps]


@pytest.mark.parametrize(
    ("directory", "suffix"),
    [(ROOT / "pages/lessons", "py"), (ROOT / "notebooks", "py"), (ASSETS / "course/pictures", "svg")],
    ids=["scripts", "notebooks", "thumbnails"],
)
def test_file_names_match_lesson_list(directory, suffix):
    assert {file.stem for file in directory.glob(f"*.{suffix}")} == {page.name for page in LESSONS}


def test_every_lesson_has_demo_module():
    assert all((ROOT / "ecpc_core/demos" / f"{page.name}.py").exists() for page in LESSONS)


def test_menu_sections_list_at_most_six_pages():
    assert max(sum(page.is_listed for page in pages) for pages in SECTIONS.values()) <= 6


def test_lesson_path_matches_page(driver):
    assert driver.lesson.path == driver.page.path


def test_title_is_question(driver):
    assert driver.lesson.question.endswith("?")


def test_lesson_has_references(driver):
    assert driver.lesson.references


def test_quiz_has_one_correct_answer_of_at_least_three(driver):
    assert len(driver.lesson.quiz.answers) >= 3
    assert sum(answer.is_correct for answer in driver.lesson.quiz.answers) == 1


def test_lesson_shows_formula(driver):
    assert any('class="formula"' in block.get("html", "") for block in driver.render_all_blocks())


def test_lesson_has_three_to_five_steps(driver):
    assert 3 <= len(driver.lesson.steps) <= 5


def test_first_step_uses_defaults(driver):
    assert not driver.lesson.steps[0].values, "a URL without parameters opens step 1 with the default values"


def test_steps_refer_to_existing_controls(driver):
    keys = {control.key for control in driver.lesson.state_type.get_controls()}
    assert all(set(step.controls) <= keys for step in driver.lesson.steps)


def test_step_text_fits_phone_screen(driver):
    assert max(len(step.text) for step in driver.lesson.steps) <= 260


def test_step_shows_its_target_and_no_later_targets(driver, blocks_by_step):
    targets = [step.target for step in driver.lesson.steps]
    for index, blocks in enumerate(blocks_by_step):
        names = {block["name"] for block in blocks if "name" in block}
        assert targets[index] in names <= set(targets[: index + 1])


def test_steps_are_distinct(driver, blocks_by_step):
    outputs = [(step.target, str(blocks)) for step, blocks in zip(driver.lesson.steps, blocks_by_step, strict=True)]
    assert len(set(outputs)) == len(outputs)
