import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from ecpc_core import Assessment, load_predictor, save_predictor
from ecpc_core.errors import InputError
from ecpc_core.photos import backbone
from tests.support.photos import load_photo

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")


@pytest.fixture
def offline(monkeypatch):
    def raise_network_error(*_, **__):
        raise OSError("There is no network.")

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", raise_network_error)


@pytest.fixture
def weights_copy(tmp_path):
    return shutil.copy(backbone.fetch_weights(), tmp_path / backbone.WEIGHTS_FILE)


def test_checkpoint_is_assessed_offline(training, offline, tmp_path):
    save_predictor(training.predictor, tmp_path)
    model = load_predictor(tmp_path)
    assert Assessment.of_predictor(model).measure(0.1).accuracy > 0.8
    assert len(model.predict_ood()) == 40


def test_offline_prediction_explains_manual_download(training, offline, capsys):
    with pytest.raises(InputError, match=r"could not be downloaded.*ECPC_BACKBONE"):
        training.predictor.predict([load_photo("glass", 1)])
    assert "will be downloaded once" in capsys.readouterr().err


def test_backbone_loads_from_configured_directory(training, weights_copy, monkeypatch):
    model, photos = training.predictor, [load_photo("glass", 1)]
    expected = model.logits(photos)
    monkeypatch.setenv(backbone.DIRECTORY_VARIABLE, str(weights_copy.parent))
    assert np.array_equal(model.logits(photos), expected)


def test_backbone_with_different_checksum_is_rejected(training, weights_copy, tmp_path, monkeypatch):
    monkeypatch.setenv(backbone.DIRECTORY_VARIABLE, str(weights_copy.parent))
    training.predictor.logits([load_photo("glass", 1)])  # caches the original checksum
    save_file({key: value * 2 for key, value in load_file(weights_copy).items()}, tmp_path / "other")
    (tmp_path / "other").replace(weights_copy)
    with pytest.raises(InputError, match="trained on a backbone with the checksum"):
        training.predictor.predict([load_photo("glass", 1)])


@pytest.fixture
def mock_hub(monkeypatch, tmp_path):
    """A loopback server in place of the hub, with an empty cache and the client's telemetry at its default."""
    hub = SimpleNamespace(status=200, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            hub.requests.append((self.path, self.headers["User-Agent"]))
            self.send_response(hub.status)
            for name, value in {"X-Repo-Commit": backbone.REVISION, "ETag": '"1"', "Content-Length": "7"}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"weights")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        set_hub_port(monkeypatch, server.server_port)
        monkeypatch.delenv(backbone.DIRECTORY_VARIABLE, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield hub
        server.shutdown()


def set_hub_port(monkeypatch, port):
    endpoint = f"http://127.0.0.1:{port}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    assert huggingface_hub.hf_hub_url("owner/name", "file").startswith(endpoint)


def test_download_sends_no_telemetry(mock_hub):
    assert backbone.fetch_weights().read_bytes() == b"weights"
    for path, user_agent in mock_hub.requests:
        assert path.endswith(backbone.WEIGHTS_FILE)
        assert "torch" not in user_agent
        assert "agent/" not in user_agent


@pytest.mark.parametrize("status", [403, 404, 503])
def test_download_error_states_http_status(mock_hub, status):
    mock_hub.status = status
    with pytest.raises(InputError, match=f"HTTP status {status}"):
        backbone.fetch_weights()


def test_download_error_states_refused_connection(mock_hub, monkeypatch):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        set_hub_port(monkeypatch, unlistening_socket.getsockname()[1])
        with pytest.raises(InputError, match="cannot be reached"):
            backbone.fetch_weights()


def test_download_error_states_offline_mode(mock_hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="HF_HUB_OFFLINE"):
        backbone.fetch_weights()


def test_download_error_states_unwritable_cache(mock_hub, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="cannot be saved"):
        backbone.fetch_weights()
