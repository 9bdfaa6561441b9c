"""The "Your photos" page, driven without a browser."""

import re
from types import SimpleNamespace

import huggingface_hub
import pytest

from ecpc_core.errors import InputError
from ecpc_core.locations import CHECKPOINTS
from ecpc_core.models.checkpoints import save_predictor_zip
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.models.storage import read_directory, write_zip
from ecpc_core.photos import backbone
from ecpc_core.photos.dataset import load_dataset
from ecpc_core.photos.preprocessing import prepare_photo
from ecpc_core.photos.training import LabelIssue, TrainingNotes
from ecpc_ui.components.actions import lookup_action
from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.serialization import to_json
from ecpc_ui.components.state import SessionData
from ecpc_ui.server.sessions import ServerFullError
from ecpc_ui.site import PAGES
from ecpc_ui.views.photos.session import PhotoSession
from ecpc_ui.views.photos.training_job import read_dataset
from ecpc_ui.views.session_models import PHOTO_MODEL_KEY, find_session_model
from tests.support.photos import make_photo_files, make_photo_zip, read_photo

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")


@pytest.fixture
def session_data():
    return SessionData()


@pytest.fixture
def render_page(run_page, session_data):
    (panel,) = run_page(PAGES["photos"])[1]
    return lambda **values: panel.render(panel.parse_state(panel.format_values(values), session_data)[0])


@pytest.fixture
def find_action(render_page):
    return lambda key: lookup_action(render_page(source="own"), key)


@pytest.fixture
def no_backbone(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", None)


@pytest.fixture
def per_class_dataset(find_action, monkeypatch):
    """The dataset that the training job receives after five photos are uploaded to each of two classes."""
    archives = []

    def create_job(_function, content, _settings, on_finish, **_limits):
        archives.append(content)
        on_finish()

    monkeypatch.setattr("ecpc_ui.views.session_models.Job", create_job)
    for index, (material, name) in enumerate({"glass": "<b>glass</b>", "paper": ".paper/card"}.items()):
        find_action(f"name-{index}").on_change({f"class-{index}": name})
        for number in range(1, 6):
            find_action(f"class-{index}").on_upload("image.jpg", read_photo(material, number))
    find_action("train").on_click()
    return load_dataset(archives[0])


def serialize_text(blocks):
    return re.sub(r'base64,[^"]*', "", to_json(serialize_blocks(blocks)))


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.3])
def test_gallery_counts_match_coverage(render_page, alpha):
    text = serialize_text(render_page(alpha=alpha))
    groups = dict(re.findall(r"(One label, right|Several, one right|Empty set|Missed): (\d+) ", text))
    model = load_pretrained("trashnet")
    covered = model.test_prediction.p_values[range(len(model.test_set.labels)), model.test_set.labels] > alpha
    assert int(groups["One label, right"]) + int(groups["Several, one right"]) == covered.sum()
    assert int(groups["Empty set"]) + int(groups["Missed"]) == (~covered).sum()


@pytest.mark.usefixtures("no_backbone")
def test_example_without_backbone_shows_stored_predictions(render_page):
    text = serialize_text(render_page(blur=3, photo=-2))
    assert "will be downloaded once" in text
    assert "a cat" in text


def test_photo_uploaded_before_backbone_download_is_predicted_afterwards(render_page, monkeypatch):
    backbone.fetch_weights()
    with monkeypatch.context() as patch:
        patch.setattr(backbone, "find_local_weights", lambda: None)
        lookup_action(render_page(), "photo").on_upload("can.webp", read_photo("metal", 7))
        assert "Your photo is ready" in serialize_text(render_page(photo=-1))
    assert "applies only if" in serialize_text(render_page(photo=-1))


@pytest.mark.usefixtures("no_backbone")
def test_zip_upload_without_backbone_waits_for_confirmation(render_page, find_action):
    find_action("zip").on_upload("bins.zip", make_photo_zip(5))
    text = serialize_text(render_page(source="own"))
    assert "will be downloaded once" in text
    assert "10 photos in 2 classes" in text


@pytest.mark.usefixtures("no_backbone")
def test_training_reports_failed_backbone_download(find_action):
    find_action("zip").on_upload("bins.zip", make_photo_zip(5))
    with pytest.raises(InputError, match="could not be downloaded"):
        find_action("train").on_click()


@pytest.mark.parametrize(("photo_count", "message"), [(0, "Add photos first"), (5, "no photos in")])
def test_training_rejects_empty_class(find_action, photo_count, message):
    for number in range(1, photo_count + 1):
        find_action("class-0").on_upload("image.jpg", read_photo("glass", number))
    with pytest.raises(InputError, match=message):
        find_action("train").on_click()


def test_class_names_are_sanitized_as_directory_names(per_class_dataset):
    assert per_class_dataset.classes == ("<b>glass<∕b>", "paper∕card")


def test_photos_with_equal_filenames_are_all_kept(per_class_dataset):
    assert len(per_class_dataset.photos) == 10


def test_per_class_upload_preserves_model_input(per_class_dataset):
    assert any(
        (prepare_photo(entry.load_image()) == prepare_photo(read_photo("paper", 3))).all()
        for entry in per_class_dataset.photos
    )


def upload_directory(action, root, files):
    """Upload ``files`` as one selection, as the browser does for a directory named ``root``."""
    selection, paths = action.on_upload, {f"{root}/{name}".lstrip("/"): content for name, content in files.items()}
    selection.accept({path: selection.prepare(path, content) for path, content in paths.items()})


def test_directory_upload_counts_only_images(render_page, find_action):
    upload_directory(find_action("zip"), "bins", make_photo_files(5) | {"notes.txt": b"Taken in May"})
    assert "10 photos in 2 classes" in serialize_text(render_page(source="own"))


@pytest.mark.parametrize("second_root", ["bins", "other"])
def test_second_directory_replaces_first(find_action, session_data, second_root):
    upload_directory(find_action("zip"), "bins", make_photo_files(6))
    relabelled = {f"new {name}": content for name, content in make_photo_files(5).items()}
    upload_directory(find_action("zip"), second_root, relabelled)
    counts = session_data.find(PhotoSession).class_counts
    assert [(name[:4], count) for name, count in counts.items()] == [("new ", 5)] * 2


def test_rejected_directory_keeps_previous_upload(render_page, find_action):
    upload_directory(find_action("zip"), "bins", make_photo_files(5))
    with pytest.raises(InputError, match="at least 5"):
        upload_directory(find_action("zip"), "bins", make_photo_files(2))
    assert "10 photos in 2 classes" in serialize_text(render_page(source="own"))


def test_split_choice_does_not_carry_over_to_next_directory(find_action, session_data):
    upload_directory(find_action("zip"), "bins", make_photo_files(5))
    find_action("photo-split").on_change({"split": "random"})
    upload_directory(find_action("zip"), "other", make_photo_files(5))
    assert session_data.find(PhotoSession).split == "auto"


@pytest.mark.parametrize("root", ["", "my-model"])
def test_unzipped_model_opens(render_page, find_action, root):
    upload_directory(find_action("zip"), root, read_directory(CHECKPOINTS / "trashnet"))
    assert lookup_action(render_page(source="own"), "Change the photos")


def test_incomplete_model_error_names_missing_files(find_action):
    with pytest.raises(InputError, match=r"lacks weights\.safetensors and calibration\.safetensors"):
        find_action("zip").on_upload("manifest.json", b"{}")


def make_class_files(count):
    return {f"{number}.webp": read_photo("glass", number) for number in range(1, count + 1)}


def test_class_directory_replaces_only_its_earlier_version(find_action, session_data):
    find_action("class-0").on_upload("single.webp", read_photo("paper", 1))
    upload_directory(find_action("class-0"), "glass", make_class_files(3))
    upload_directory(find_action("class-0"), "glass", make_class_files(2))
    assert list(session_data.find(PhotoSession).classes[0].photos) == ["single.webp", "1.webp", "2.webp"]


def test_class_accepts_zip(find_action, session_data):
    find_action("class-0").on_upload("glass.zip", write_zip(make_class_files(2) | {"notes.txt": b"May"}))
    assert list(session_data.find(PhotoSession).classes[0].photos) == ["1.webp", "2.webp"]


def test_oldest_photo_of_class_can_be_removed(find_action, session_data, monkeypatch):
    monkeypatch.setattr("ecpc_ui.views.photos.upload_form.THUMBNAILS_PER_PAGE", 2)
    upload_directory(find_action("class-0"), "glass", make_class_files(3))
    find_action("Older-0").on_click()
    gallery = find_action("photos-0")
    gallery.on_remove(gallery.thumbnails[0].removal_name)
    assert list(session_data.find(PhotoSession).classes[0].photos) == ["2.webp", "3.webp"]


def test_one_of_two_classes_can_be_removed(find_action, session_data):
    upload_directory(find_action("class-0"), "glass", make_class_files(1))
    find_action("remove-0").on_click()
    assert [upload.photos for upload in session_data.find(PhotoSession).classes] == [{}, {}]


@pytest.fixture
def finish_jobs(monkeypatch):
    """Replace training with a finished job that gives the example model. Return the datasets that it receives."""
    datasets = []

    def create_job(_function, content, settings, on_finish, **_limits):
        on_finish()
        dataset = read_dataset(content, settings["removed"])
        datasets.append(dataset)
        notes = TrainingNotes([photo.name for photo in dataset.photos], [LabelIssue("glass/1.webp", 1, 3, 0.1)], [])
        model = save_predictor_zip(load_pretrained("trashnet"))
        return SimpleNamespace(is_running=False, result=write_zip({"model": model, "notes": notes.to_json()}))

    monkeypatch.setattr("ecpc_ui.views.session_models.Job", create_job)
    monkeypatch.setattr("ecpc_ui.views.photos.galleries.render_outcomes", lambda *_: [])
    return datasets


def upload_classes(find_action, by_class):
    files = {name: {f"{n}.webp": read_photo(name, n) for n in range(1, 7)} for name in ("glass", "paper")}
    if not by_class:
        paths = {f"{name}/{path}": content for name in files for path, content in files[name].items()}
        return upload_directory(find_action("zip"), "", paths)
    for index, name in enumerate(files):
        find_action(f"name-{index}").on_change({f"class-{index}": name})
        upload_directory(find_action(f"class-{index}"), "", files[name])


@pytest.mark.parametrize("by_class", [False, True])
def test_removed_doubtful_photo_is_excluded_from_next_training(find_action, finish_jobs, by_class):
    upload_classes(find_action, by_class)
    find_action("train").on_click()
    find_action("doubts").on_remove("glass/1.webp")
    find_action("Train again").on_click()
    before, after = ({photo.name for photo in dataset.photos} for dataset in finish_jobs)
    assert before - after == {"glass/1.webp"}


@pytest.mark.usefixtures("finish_jobs")
def test_choose_alpha_finds_model_that_finished_on_another_page(find_action, session_data):
    upload_classes(find_action, by_class=False)
    find_action("train").on_click()
    assert find_session_model(session_data, PHOTO_MODEL_KEY)[0]


@pytest.mark.parametrize("by_class", [False, True])
def test_training_copy_counts_against_memory_budget(find_action, monkeypatch, by_class):
    upload_classes(find_action, by_class)
    monkeypatch.setattr("ecpc_ui.server.memory.BUDGET_BYTES", 1000)
    with pytest.raises(ServerFullError):
        find_action("train").on_click()


def test_zip_without_classes_is_rejected_on_upload(find_action):
    with pytest.raises(InputError, match="no class folders"):
        find_action("zip").on_upload("loose.zip", write_zip({"1.webp": read_photo("glass", 1)}))


def test_split_menu_choice_reaches_training_job(find_action, session_data, monkeypatch):
    jobs = []
    monkeypatch.setattr(PhotoSession, "start_job", lambda _, function, upload, settings, **__: jobs.append(settings))
    find_action("photo-split").handle_request(b'{"split": "by:frames"}')
    session_data.get_or_create(PhotoSession).accept_files({"bins.zip": make_photo_zip(5)})
    assert [settings["split"] for settings in jobs] == ["by:frames"]
