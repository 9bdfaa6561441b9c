import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from torchvision.datasets import FashionMNIST

from ecpc_core import InputError
from ecpc_core.digits.datasets import MNIST, load_fashion_train, load_mnist_calibration, read_idx, split_training_file
from tests.support.fashion import write_training_files


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "files"


@pytest.fixture
def expected_train(directory, monkeypatch):
    return write_training_files(directory, monkeypatch)


@pytest.fixture
def mirror(directory, expected_train, tmp_path, monkeypatch):
    """Point torchvision at a loopback server that serves ``directory``."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    checksums = [(path.name, hashlib.md5(path.read_bytes()).hexdigest()) for path in directory.iterdir()]
    monkeypatch.setattr(FashionMNIST, "resources", checksums)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(FashionMNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        yield
        server.shutdown()


def test_fashion_train_loads_from_directory(directory, expected_train):
    assert np.array_equal(load_fashion_train(directory).pixels, expected_train.pixels)


def test_fashion_train_downloads_by_default(mirror, expected_train):
    assert np.array_equal(load_fashion_train().pixels, expected_train.pixels)


def test_download_is_cached(mirror, directory, expected_train):
    load_fashion_train()
    for path in directory.iterdir():
        path.unlink()
    assert np.array_equal(load_fashion_train().labels, expected_train.labels)


def test_fashion_train_accepts_torchvision_root(mirror, expected_train, tmp_path):
    load_fashion_train()
    assert np.array_equal(load_fashion_train(tmp_path / "torch" / "hub" / "datasets").labels, expected_train.labels)


def test_failed_download_suggests_data_option(mirror, directory):
    (directory / "train-images-idx3-ubyte.gz").write_text("Please sign in to the network.")
    with pytest.raises(InputError, match=r"could not be downloaded.*--data"):
        load_fashion_train()


def test_fashion_train_rejects_missing_directory(tmp_path):
    with pytest.raises(InputError, match="does not hold"):
        load_fashion_train(tmp_path / "absent")


def test_fashion_train_rejects_mnist_files():
    with pytest.raises(InputError, match="not Fashion-MNIST's"):
        load_fashion_train(MNIST.directory)


def test_fashion_train_rejects_truncated_file(directory, expected_train):
    images_path = directory / "train-images-idx3-ubyte.gz"
    images_path.write_bytes(images_path.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        load_fashion_train(directory)


def test_held_out_file_matches_training_file_split():
    _, held_out = split_training_file(read_idx(MNIST.directory, "train"))
    assert np.array_equal(held_out.pixels, load_mnist_calibration().pixels)
    assert np.array_equal(held_out.labels, load_mnist_calibration().labels)
