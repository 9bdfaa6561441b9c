"""The "Your data" page, driven without a browser."""

import gc
import io
import weakref

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ecpc_core import load_predictor
from ecpc_core.digits.datasets import mnist_test
from ecpc_core.errors import InputError
from ecpc_core.models.checkpoints import save_predictor_zip
from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_core.tables.titanic import build_passengers_csv
from ecpc_ui.components.actions import lookup_action
from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.serialization import to_json
from ecpc_ui.components.state import SessionData
from ecpc_ui.server.jobs import Job
from ecpc_ui.site import PAGES
from ecpc_ui.views.own_data.predictions import PredictionsSession
from ecpc_ui.views.own_data.session import SavedModelSession
from ecpc_ui.views.own_data.training import TableSession
from ecpc_ui.views.session_models import DATA_MODEL_KEY, find_session_model

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")
TABLE_TAB = "Train on a labelled table"
UNTRAINABLE_CSV = b"x,y\n1,a\n2,a\n"
OUTLIER_NOTE = "Far from the training data: Age"


class PageDriver:
    def __init__(self, panel):
        self.panel, self.session, self.parameters = panel, SessionData(), {}

    def navigate(self, **parameters):
        self.parameters |= {key: str(value) for key, value in parameters.items()}
        return self

    @property
    def state(self):
        return self.panel.parse_state(self.parameters, self.session)[0]

    @property
    def text(self):
        return to_json(serialize_blocks(self.panel.render(self.state))).replace("&quot;", "'").replace('\\"', "'")

    def __getitem__(self, key):
        return lookup_action(self.panel.render(self.state), key)

    def download(self, name):
        content = self[name].generate(self.state)
        return content if isinstance(content, bytes) else b"".join(content)


def sample_fraud(row_count=2000, seed=0, exponent=1.0):
    rng = np.random.default_rng(seed)
    probability = rng.beta(0.4, 8, row_count).round(4)
    label = np.where(rng.random(row_count) < probability, "fraud", "ok")
    site = rng.choice(["Bern", "Oslo"], row_count)
    ids = [f"T{index}" for index in range(row_count)]
    return pd.DataFrame({"id": ids, "site": site, "p_fraud": probability**exponent, "label": label})


def to_csv(table, **dialect):
    return table.to_csv(index=False, **dialect).encode()


def read_workbook(content):
    return pd.read_excel(io.BytesIO(content), engine="openpyxl")


def get_registered_result(page):
    return find_session_model(page.session, DATA_MODEL_KEY)[0]


def measure_accuracy(page):
    return page.session.find(PredictionsSession).result.assessment.measure(0.1).accuracy


@pytest.fixture
def page(run_page):
    return PageDriver(run_page(PAGES["your-data"])[1][0])


@pytest.fixture
def fraud_page(page):
    page["predictions"].on_upload("fraud.csv", to_csv(sample_fraud()))
    return page


class TestFileOptions:
    @staticmethod
    def encode_russian_fraud():
        return sample_fraud(400).replace({"Bern": "Берн", "Oslo": "Осло"}).to_csv(index=False).encode("cp1251")

    def test_other_code_page_is_read_once_chosen(self, page):
        page["predictions"].on_upload("fraud.csv", self.encode_russian_fraud())
        assert get_registered_result(page) is None
        page["predictions-options"].on_change({"encoding": "cp1251"})
        assert page["predictions-cancel"] is None
        assert set(page.session.find(PredictionsSession).upload.cells["site"]) == {"Берн", "Осло"}
        assert page["predictions-options"].fields[0].default == "cp1251"
        assert b"--encoding=cp1251" in page.download("report.html")

    def test_cancelled_question_keeps_earlier_file(self, fraud_page):
        before = fraud_page.text
        fraud_page["predictions"].on_upload("other.csv", self.encode_russian_fraud())
        assert "Row 2 is not UTF-8" in fraud_page.text
        fraud_page["predictions-cancel"].on_click()
        assert fraud_page.text == before

    def test_sheet_can_be_chosen_and_changed(self, page):
        with pd.ExcelWriter(workbook := io.BytesIO(), engine="openpyxl") as writer:
            for name, row_count in {"Summary": 2, "May": 100, "June": 120}.items():
                sample_fraud(row_count).to_excel(writer, sheet_name=name, index=False)
        page["predictions"].on_upload("fraud.xlsx", workbook.getvalue())
        for name, row_count in {"May": 100, "June": 120}.items():
            page["predictions-options"].on_change({"sheet": name})
            assert len(page.session.find(PredictionsSession).upload.cells) == row_count

    def test_batch_keeps_its_encoding_after_recalibration(self, fraud_page):
        fraud_page.navigate(view="batch")["batch"].on_upload("next.csv", self.encode_russian_fraud())
        fraud_page["batch-options"].on_change({"encoding": "cp1251"})
        get_registered_result(fraud_page).update_settings({"score": "margin"})
        assert "Берн" in fraud_page.text


class TestPredictions:
    def test_unbalanced_classes_default_to_class_conditional_calibration(self, fraud_page):
        assert "so per-class calibration is used" in fraud_page.text
        assert "falls short" not in fraud_page.text

    def test_marginal_calibration_warns_of_undercovered_class(self, fraud_page):
        fraud_page["calibration"].on_change({"by_class": False, "score": "margin"})
        assert "A class falls short of 90%: 'fraud'" in fraud_page.text

    def test_group_setting_shows_coverage_by_group(self, fraud_page):
        fraud_page["calibration"].on_change({"group": "site"})
        assert "Coverage by 'site'" in fraud_page.text

    def test_report_command_includes_changed_settings(self, fraud_page):
        fraud_page["calibration"].on_change({"by_class": False, "group": "site", "score": "margin"})
        assert b"--score margin --no-by-class" in fraud_page.download("report.html")

    def test_headerless_file_is_read_after_confirmation(self, page):
        table = sample_fraud()
        content = to_csv(table[["p_fraud"]].assign(y=table.label.eq("fraud").astype(int)), header=False)
        page["predictions"].on_upload("bare.csv", content)
        assert "Results for" not in page.text
        page["reading-0"].on_click()
        assert "2,000 rows" in page.text

    def test_swapping_class_mapping_inverts_accuracy(self, fraud_page):
        accuracy = measure_accuracy(fraud_page)
        fraud_page["Change"].on_click()
        fraud_page["columns"].on_change({"column-0": "=ok"})
        assert measure_accuracy(fraud_page) == pytest.approx(1 - accuracy)

    def test_invalid_label_column_hides_result_until_reverted(self, fraud_page):
        accuracy = measure_accuracy(fraud_page)
        fraud_page["Change"].on_click()
        fraud_page["columns"].on_change({"column-0": "=ok"})
        fraud_page["mapping"].on_change({"label": "id"})
        assert "Results for" not in fraud_page.text
        fraud_page["mapping"].on_change({"label": "label"})
        assert measure_accuracy(fraud_page) == accuracy

    def test_unreadable_upload_preserves_result(self, fraud_page):
        with pytest.raises(InputError):
            fraud_page["predictions"].on_upload("empty.csv", b"")
        assert "Results for fraud.csv" in fraud_page.text

    def test_removing_upload_removes_result_and_downloads(self, fraud_page):
        assert fraud_page["sets.csv"]
        fraud_page["predictions"].on_remove("fraud.csv")
        assert "fraud" not in fraud_page.text
        assert fraud_page["sets.csv"] is fraud_page["report.html"] is get_registered_result(fraud_page) is None

    def test_removing_upload_frees_assessment(self, fraud_page):
        assert fraud_page.text
        reference = weakref.ref(get_registered_result(fraud_page).assessment)
        fraud_page["predictions"].on_remove("fraud.csv")
        assert fraud_page.text
        gc.collect()
        assert reference() is None


class TestSettings:
    def test_correcting_label_column_decides_per_class_calibration_again(self, page):
        table = sample_fraud().rename(columns={"label": "verdict"})
        table["label"] = np.where(table["p_fraud"] > table["p_fraud"].median(), "fraud", "ok")
        page["predictions"].on_upload("fraud.csv", to_csv(table))
        page["mapping"].on_change({"label": "label"})
        page["mapping"].on_change({"label": "verdict"})
        assert page.session.find(PredictionsSession).result.predictor.spec.by_class

    def test_settings_do_not_carry_over_to_next_file(self, fraud_page):
        fraud_page["Change"].on_click()
        fraud_page["mapping"].on_change({"seed": 7})
        fraud_page["calibration"].on_change({"score": "aps"})
        fraud_page["predictions"].on_upload("next.csv", to_csv(sample_fraud(seed=1)))
        spec = fraud_page.session.find(PredictionsSession).result.predictor.spec
        assert (spec.seed, spec.head.score) == (0, "hinge")

    def test_model_is_chosen_from_stacked_file(self, page):
        table = sample_fraud(400)
        page["predictions"].on_upload("two.csv", to_csv(pd.concat([table.assign(model=name) for name in "ab"])))
        page["reading-0"].on_click()
        page["Change"].on_click()
        page["mapping"].on_change({"where-0": "b"})
        assert "whose 'model' is 'b'" in page.text
        assert "400 rows" in page.text

    def test_split_by_patient_is_stated_and_can_be_changed(self, page):
        page["predictions"].on_upload("visits.csv", to_csv(sample_fraud(600).assign(patient_id=np.arange(600) // 6)))
        assert "each of the 100 groups stays together" in page.text
        page["Change"].on_click()
        page["mapping"].on_change({"split": "1"})
        assert "Coverage is not guaranteed" in page.text

    def test_saved_model_sets_alpha_once(self, fraud_page):
        checkpoint = fraud_page.navigate(alpha=0.01).download("calibration.zip")
        fraud_page.navigate(part="saved", alpha=0.1).session.get_or_create(SavedModelSession).accept_upload(
            "calibration.zip", checkpoint
        )
        assert '"values":{"alpha":"0.01"}' in fraud_page.text
        assert '"kind":"set"' not in fraud_page.navigate(alpha=0.01).text + fraud_page.navigate(alpha=0.2).text


def test_training_waits_for_answer_on_doubtful_label(page, monkeypatch):
    job_settings = {}
    monkeypatch.setattr("ecpc_ui.views.session_models.Job", lambda *args, **_: job_settings.update(args[2]))
    table = pd.DataFrame({"x": np.arange(90) % 7, "label": ["null", "noise", "signal"] * 30})
    page.navigate(part=TABLE_TAB)["table"].on_upload("runs.csv", to_csv(table))
    assert page["Train"].disabled
    page["labels"].on_change({"exact": "True"})
    page["Train"].handle_request(b"")
    assert job_settings["exact_labels"]


class TestBatchReading:
    def test_batch_on_other_scale_is_read_after_confirmation(self, fraud_page):
        batch = sample_fraud(seed=1).assign(p_fraud=lambda table: 100 * table["p_fraud"])
        fraud_page.navigate(view="batch")["batch"].on_upload("new.csv", to_csv(batch))
        assert "labelled; target" not in fraud_page.text
        fraud_page["scale-percent"].on_click()
        fraud_page["calibration"].on_change({"score": "aps"})
        assert "of 2,000 labelled" in fraud_page.text

    def test_batch_with_only_unknown_labels_says_why(self, fraud_page):
        fraud_page.navigate(view="batch")["batch"].on_upload("new.csv", to_csv(sample_fraud().assign(label="open")))
        assert "knows none of the labels 'open'" in fraud_page.text
        assert "Missed" not in fraud_page.text


class TestUnconfirmedLogits:
    @pytest.fixture
    def logits_page(self, fraud_page):
        logits = pd.DataFrame(np.random.default_rng(0).normal(0, 3, (80, 2)), columns=["a", "b"])
        fraud_page["predictions"].on_upload("logits.csv", to_csv(logits.assign(label=["a", "b"] * 40)))
        return fraud_page

    def test_page_asks_for_confirmation(self, logits_page):
        assert "If they are logits" in logits_page.text

    def test_stale_result_is_listed_under_its_own_name(self, logits_page):
        assert "Results for fraud.csv" in logits_page.text
        assert logits_page["predictions"].files == ["logits.csv", "fraud.csv (earlier)"]

    def test_confirmation_replaces_stale_result(self, logits_page):
        logits_page["reading-0"].on_click()
        assert "Results for logits.csv" in logits_page.text
        assert logits_page["predictions"].files == ["logits.csv"]


class TestRowBrowser:
    @pytest.fixture
    def missed_rows(self, page):
        content = to_csv(sample_fraud(), sep=";", decimal=",")
        page.navigate(view="cases")["predictions"].on_upload("fraud.csv", content)
        return calibrate_predictions(content).sets_table(0.1, only="missed")

    def test_missed_rows_are_paginated(self, page, missed_rows):
        assert f"Missed ({len(missed_rows):,})" in page.text
        assert f">{missed_rows['id'][0]}<" in page.text
        assert f">{missed_rows['id'][12]}<" in page.navigate(page=2).text

    def test_download_has_all_pages_in_original_dialect(self, page, missed_rows):
        saved = pd.read_csv(io.BytesIO(page.navigate(page=2).download("cases.csv")), sep=";", decimal=",")
        assert saved["id"].tolist() == missed_rows["id"].tolist()
        assert saved["p-value ok"].tolist() == pytest.approx(missed_rows["p-value ok"].tolist())


class TestSavedModel:
    @pytest.fixture
    def original_sets(self, fraud_page):
        """The batch's sets before saving. The page is left with the reopened calibration and the same batch."""
        batch = to_csv(sample_fraud(seed=1))
        fraud_page.navigate(view="batch")["batch"].on_upload("new.csv", batch)
        sets, checkpoint = fraud_page.download("new-sets.csv"), fraud_page.download("calibration.zip")
        fraud_page.session.clear()
        fraud_page.navigate(part="saved", view="")["saved"].on_upload("calibration.zip", checkpoint)
        fraud_page["batch"].on_upload("new.csv", batch)
        return sets

    def test_calibration_reproduces_sets(self, page, original_sets):
        assert page.download("new-sets.csv") == original_sets

    @pytest.mark.usefixtures("original_sets")
    def test_labelled_batch_shows_coverage(self, page):
        assert "of 2,000 labelled" in page.text

    @pytest.mark.usefixtures("original_sets")
    def test_unlabelled_batch_shows_no_coverage(self, page):
        page["batch"].on_upload("later.csv", to_csv(sample_fraud(seed=2).drop(columns="label")))
        assert "labelled; target" not in page.text

    @pytest.mark.usefixtures("original_sets")
    def test_drift_is_reported_only_for_shifted_batch(self, page):
        assert "No drift found" in page.text
        page["batch"].on_upload("later.csv", to_csv(sample_fraud(seed=2, exponent=0.3).drop(columns="label")))
        assert "Drift detected:" in page.text

    def test_image_model_predicts_labelled_image(self, page):
        page.navigate(part="saved")["saved"].on_upload(
            "digits.zip", save_predictor_zip(load_predictor("mnist-logistic"))
        )
        Image.fromarray(np.uint8(255 * mnist_test().images[0])).save(buffer := io.BytesIO(), "PNG")
        page["pictures"].on_upload("batch/7/first.png", buffer.getvalue())
        assert "{7}" in page.text
        assert "of 1 labelled" in page.text


class TestWorkbook:
    @pytest.fixture(autouse=True)
    def workbook(self, page):
        sample_fraud(400).to_excel(buffer := io.BytesIO(), sheet_name="KW 1", index=False, engine="openpyxl")
        page["predictions"].on_upload("fraud.xlsx", buffer.getvalue())
        return buffer.getvalue()

    def test_sheet_name_is_shown(self, page):
        assert "KW 1" in page.text

    def test_sets_download_is_workbook(self, page, workbook):
        assert page["sets.csv"] is None
        expected = calibrate_predictions(workbook).sets_table(0.1)["prediction set"].tolist()
        assert read_workbook(page.download("sets.xlsx"))["prediction set"].tolist() == expected

    def test_cases_download_is_workbook(self, page):
        assert page.navigate(view="cases", cases="all").download("cases.xlsx").startswith(b"PK")

    def test_batch_download_follows_batch_format(self, page, workbook):
        page.navigate(view="batch")["batch"].on_upload("new.xlsx", workbook)
        assert len(read_workbook(page.download("new-sets.xlsx"))) == 400
        page["batch"].on_upload("new.csv", to_csv(sample_fraud(3)))
        assert page["new-sets.csv"]

    def test_small_batch_is_reported_as_inconclusive(self, page):
        page.navigate(view="batch")["batch"].on_upload("new.csv", to_csv(sample_fraud(3)))
        assert "A batch of 3 cases is too small to test for drift" in page.text


@pytest.fixture(scope="module")
def job_cache():
    return []


class TestTraining:
    @pytest.fixture
    def training_page(self, page, job_cache, monkeypatch):
        """A page that has started training on the Titanic table. All tests share one real job."""

        def start_cached_job(*args, **kwargs):
            if not job_cache:
                job_cache.append(Job(*args, **kwargs))
            return job_cache[0]

        monkeypatch.setattr("ecpc_ui.views.session_models.Job", start_cached_job)
        page.navigate(part=TABLE_TAB)["table"].on_upload("mine.csv", build_passengers_csv())
        page["training"].on_change({"target": "Survived"})
        page["Train"].on_click()
        return page

    @pytest.fixture
    def trained_page(self, training_page):
        """The trained model, with an outlier entered in the row form."""
        training_page.session.find(TableSession).job.wait()
        fields = training_page.navigate(view="row")["row"].fields
        training_page["row"].on_change({next(field.key for field in fields if field.label == "Age"): "400"})
        return training_page

    def test_split_menu_sets_the_job_option(self, page, monkeypatch):
        settings = {}
        monkeypatch.setattr("ecpc_ui.views.session_models.Job", lambda *args, **_: settings.update(args[2]))
        page.navigate(part=TABLE_TAB)["table"].on_upload("mine.csv", build_passengers_csv())
        page["training"].on_change({"target": "Survived"})
        page["training"].on_change({"split": "1"})
        page["Train"].on_click()
        assert settings["split"] == {"random_split": True}

    def test_job_continues_on_another_tab(self, training_page):
        assert "Results for" not in training_page.navigate(part="saved").text
        training_page.session.find(TableSession).job.wait()
        assert "Results for mine.csv" in training_page.navigate(part=TABLE_TAB).text

    def test_example_asks_before_replacing_model(self, trained_page):
        assert "mine.csv" in trained_page["Try the example"].confirm

    def test_cases_view_lists_missed_rows(self, trained_page):
        assert "Missed (" in trained_page.navigate(view="cases").text

    def test_entered_row_survives_recalibration(self, trained_page):
        trained_page["calibration"].on_change({"score": "aps"})
        assert OUTLIER_NOTE in trained_page.navigate(view="coverage").navigate(view="row").text

    def test_new_upload_marks_result_as_stale(self, trained_page):
        trained_page["table"].on_upload("mine.csv", UNTRAINABLE_CSV)
        assert "still for the earlier file" in trained_page.text

    def test_retraining_asks_before_replacing_model(self, trained_page):
        trained_page["table"].on_upload("mine.csv", UNTRAINABLE_CSV)
        assert "mine.csv" in trained_page["Train"].confirm

    def test_removing_new_upload_restores_result(self, trained_page):
        trained_page["table"].on_upload("mine.csv", UNTRAINABLE_CSV)
        trained_page["table"].on_remove("mine.csv")
        assert OUTLIER_NOTE in trained_page.text
        assert "earlier" not in trained_page.text
