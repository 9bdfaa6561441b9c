import numpy as np

from ecpc_core.digits.datasets import load_mnist_development
from ecpc_core.digits.synthetic import families
from ecpc_core.digits.synthetic.families import load_glyphs


def test_generated_images_are_independent_of_worker_count(monkeypatch):
    monkeypatch.setattr(families, "IMAGES_PER_JOB", 4)
    counts, train = {"ones": 10, "solids": 9}, load_mnist_development()[1][:10]
    serial, parallel = (families.generate_families(counts, train, 0, worker_count) for worker_count in (1, 2))
    for family, count in counts.items():
        assert np.array_equal(serial[family].pixels, parallel[family].pixels)
        assert len(np.unique(serial[family].pixels, axis=0)) >= count - 1


def test_some_typefaces_are_held_out():
    assert 0.1 < len(load_glyphs(held_out=True)) / len(load_glyphs()) < 0.4
