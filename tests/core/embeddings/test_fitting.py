from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from ecpc_core.embeddings import fitting
from ecpc_core.embeddings.head import HEAD, EmbeddingHead
from ecpc_core.models.spec import ModelSpec

WIDTH = 24
SPEC = ModelSpec("vectors", ("a", "b", "c"), "embedding-head", HEAD, seed=0, inputs={"kind": "photos"})
SPLIT = np.split(np.arange(300), [180, 240])


def sample_clusters(count, class_count=3, seed=0):
    """Return (count, WIDTH) features around one axis per class, and their labels."""
    labels = np.arange(count) % class_count
    noise = np.random.default_rng(seed).normal(size=(count, WIDTH))
    return (8 * np.eye(WIDTH)[-1 - labels] + noise).astype(np.float32), labels


@pytest.fixture(scope="module", params=[[WIDTH], [8, 16], [4, 4, 16]], ids=str)
def widths(request):
    return request.param


@pytest.fixture(scope="module")
def trained(widths):
    ood_features = -sample_clusters(10, seed=1)[0]
    return fitting.train_head(SPEC, *sample_clusters(300), SPLIT, ood_features, widths)


def test_head_classifies_held_out_vectors(trained):
    test_set = trained[0].test_set
    assert (test_set.logits.argmax(axis=1) == test_set.labels).mean() > 0.95


def test_ood_vectors_are_unfamiliar(trained):
    model, _ = trained
    assert model.from_logits(model.network.foreign_logits.numpy()).unfamiliar.all()


def test_every_row_has_out_of_sample_probabilities(trained):
    _, log_probabilities = trained
    np.testing.assert_allclose(np.exp(log_probabilities).sum(axis=1), np.ones(300), atol=1e-5)


def test_stored_options_rebuild_the_head(trained, widths):
    model, _ = trained
    head = EmbeddingHead(widths, len(model.classes), **model.spec.network_options)
    head.load_state_dict(model.network.state_dict())
    features = torch.from_numpy(sample_clusters(20, seed=2)[0])
    assert torch.equal(head(features), model.network(features))


def test_ood_features_may_be_empty():
    features, labels = sample_clusters(300, class_count=2)
    model, _ = fitting.train_head(replace(SPEC, classes=("a", "b")), features, labels, SPLIT, features[:0], [WIDTH])
    assert model.network.foreign_logits.shape == (0, 2)


def test_leave_one_out_outputs_match_kernel_ridge(widths, monkeypatch):
    monkeypatch.setattr(fitting, "PENALTIES", (0.1,))
    monkeypatch.setattr(fitting, "_fit_temperature_and_bias", lambda *_: (0.0, 1.0, np.zeros(2)))
    features, labels = sample_clusters(35, class_count=2)
    head = EmbeddingHead(widths, 2, **fitting.make_head_options(len(labels), ood_count=0))
    loo_outputs = fitting.fit_head(head, torch.from_numpy(features), labels, seed=0)
    points, signs = head.normalize(torch.from_numpy(features)).numpy(), 2.0 * labels - 2 * labels.mean()
    ridge = KernelRidge(0.1, kernel="rbf", gamma=head.sharpness / 2)
    train_rows = [np.delete(np.arange(len(labels)), row) for row in range(len(labels))]
    expected = [ridge.fit(points[rows], signs[rows]).predict(points[[row]])[0] for row, rows in enumerate(train_rows)]
    np.testing.assert_allclose(loo_outputs[:, 1] - loo_outputs[:, 0], expected, atol=0.01)
