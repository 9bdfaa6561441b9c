import numpy as np
import pandas as pd
import pytest

from ecpc_core import Assessment, InputError, answer_rows, load_predictor, save_predictor, train_texts
from ecpc_core.models.storage import read_directory
from ecpc_core.tables.dependence.detection import SplitChoice
from ecpc_core.texts import example
from ecpc_core.texts.dataset import MAX_TEXTS, TextDataset
from ecpc_core.texts.deduplication import find_distinct_embeddings
from ecpc_core.texts.encoder import DIRECTORY_VARIABLE, ENGLISH, MULTILINGUAL, choose_encoder, load_encoder
from tests.support.texts import make_text_table

TABLE = make_text_table(40)


@pytest.fixture(scope="module")
def model():
    return train_texts(TABLE["text"], TABLE["category"])


def test_model_classifies_new_text(model):
    assert model.predict(["I would like a different PIN"]).labels(0.1) == [["change_pin"]]


def test_unrelated_and_blank_texts_get_empty_sets(model):
    assert not model.predict(["What's the weather?", "", None]).sets(0.1).any()


def test_embedding_does_not_depend_on_batch():
    texts, encoder = TABLE["text"].tolist()[:20], load_encoder(ENGLISH)
    assert np.array_equal(encoder.embed(texts)[0], np.vstack([encoder.embed([text])[0] for text in texts]))


def test_long_text_is_truncated_and_counted():
    embeddings, truncated_count = load_encoder(ENGLISH).embed(["card " * 254, "card " * 255, "card " * 10**5])
    assert truncated_count == 2
    assert (embeddings == embeddings[0]).all()


def test_checkpoint_contains_no_text(model, tmp_path):
    save_predictor(model, tmp_path)
    content = b"".join(read_directory(tmp_path).values())
    assert not any(text.encode() in content for text in TABLE["text"])


def test_copies_are_dropped_before_split():
    variants = [TABLE["text"], TABLE["text"].str.upper(), " " + TABLE["text"] + "!!"]
    dataset = TextDataset.from_table(pd.concat([TABLE.assign(text=texts) for texts in variants]), "category")
    assert len(dataset.texts) == len(TextDataset.from_table(TABLE, "category").texts)


def test_near_copies_are_found_across_chunks():
    vectors = np.random.default_rng(0).normal(size=(1100, 64))
    rows = find_distinct_embeddings(np.vstack([vectors, vectors[:50] + 0.01]), np.zeros(1150, int))
    assert rows.tolist() == list(range(1100))


def test_rows_of_one_author_form_a_unit():
    table = TABLE.assign(author=[f"user {row % 40}" for row in range(len(TABLE))])
    dataset = TextDataset.from_table(table, "category", choice=SplitChoice("author"))
    assert len(set(dataset.dependence.units)) == 40


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wireless headphones, black leather", ENGLISH),
        ("Meine Karte funktioniert seit gestern nicht mehr", MULTILINGUAL),
        ("No puedo pagar con mi tarjeta en la tienda", MULTILINGUAL),
        ("我的卡不能用了", MULTILINGUAL),
    ],
)
def test_encoder_is_chosen_by_language(text, expected):
    assert choose_encoder([*TABLE["text"][:2], *[text] * 3]) is expected


def test_encoder_with_other_checksum_is_rejected(tmp_path, monkeypatch):
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_bytes(b"other")
    monkeypatch.setenv(DIRECTORY_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match="checksum"):
        load_encoder(ENGLISH)


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["one", "two"], ["a"], "one value for each"),
        (["one", 2], ["a", "b"], r"texts\[1\] must be a string"),
        (["one", "two"] * 40, ["a", "b"] * 40, "78 more are copies"),
        (["one"] * (MAX_TEXTS + 1), ["a"] * (MAX_TEXTS + 1), "limit is 50,000"),
    ],
    ids=["lengths", "type", "copies", "limit"],
)
def test_invalid_input_is_rejected(texts, labels, message):
    with pytest.raises(InputError, match=message):
        train_texts(texts, labels)


def test_table_with_renamed_column_is_predicted(model):
    answers = answer_rows(model, pd.DataFrame({"question": ["Where is my new card? " * 99, "What's the weather?"]}))
    assert answers.causes.tolist()[1] == "question"
    assert "1 of the texts were cut" in answers.read_as


def test_banking77_meets_targets():
    model = load_predictor(example.NAME)
    measurement, ood_sizes = Assessment.of_predictor(model).measure(0.05), model.predict_ood().sets(0.05).sum(axis=1)
    assert measurement.accuracy >= 0.92
    assert measurement.mean_set_size <= 1.2
    assert np.mean(ood_sizes == 0) >= 0.95
    assert np.mean(ood_sizes == 1) <= 0.02


def test_banking77_notes_match_stored_logits():
    model = load_predictor(example.NAME)
    logits = model.logits(example.load_example_notes().test_texts[:8])
    np.testing.assert_allclose(logits, model.test_set.logits[:8], atol=1e-2)
