import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

from ecpc_core.errors import InputError
from ecpc_core.experiments import titanic_data
from ecpc_core.experiments.titanic_data import (
    CATEGORIES,
    FEATURES,
    NOISY_FEATURES,
    add_feature_noise,
    standardize_features,
)
from ecpc_core.tables.titanic import split_titanic
from tests.support.forest_fires import FIRES_CSV


@pytest.fixture
def set_response(monkeypatch):
    """Point the download at a loopback server, and return a function that sets the server's response."""
    response = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(response["status"])
            self.send_header("Content-Length", str(len(response["body"]) + response["missing_bytes"]))
            self.end_headers()
            self.wfile.write(response["body"])

        def log_message(self, *_):
            pass

    def update_response(body, status=200, missing_bytes=0):
        response.update(body=body.encode(), status=status, missing_bytes=missing_bytes)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(titanic_data, "FOREST_FIRES_URL", f"http://127.0.0.1:{server.server_port}/data.csv")
        yield update_response
        server.shutdown()


def test_download_matches_local_file(set_response, tmp_path):
    set_response(FIRES_CSV)
    (tmp_path / "fires.csv").write_text(FIRES_CSV)
    downloaded = titanic_data.download_forest_fires()
    pd.testing.assert_frame_equal(downloaded, titanic_data.read_forest_fires(tmp_path / "fires.csv"))
    assert downloaded.iloc[0].tolist() == [float(cell) for cell in FIRES_CSV.splitlines()[1].split(",")[4:11]]


@pytest.mark.parametrize("failure", [{"status": 404}, {"missing_bytes": 100}])
def test_failed_download_suggests_a_local_file(set_response, failure):
    set_response(FIRES_CSV, **failure)
    with pytest.raises(InputError, match="--forest-fires FILE"):
        titanic_data.download_forest_fires()


def test_download_rejects_html(set_response):
    set_response("<html><body>Please sign in to the network.</body></html>")
    with pytest.raises(InputError, match="Forest Fires"):
        titanic_data.download_forest_fires()


def test_download_rejects_oversized_response(set_response, monkeypatch):
    set_response(FIRES_CSV)
    monkeypatch.setattr(titanic_data, "MAX_DOWNLOAD_BYTES", 100)
    with pytest.raises(InputError, match="too much"):
        titanic_data.download_forest_fires()


def test_spreadsheet_export_parses_like_the_original():
    export = "\ufeffForest fires\r\n" + FIRES_CSV.lower().replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n")
    assert (
        titanic_data.read_forest_fires(export.encode()).to_numpy()
        == titanic_data.read_forest_fires(FIRES_CSV.encode()).to_numpy()
    ).all()


@pytest.mark.parametrize("cell", ["", "calm"])
def test_error_names_the_invalid_cell(cell):
    with pytest.raises(InputError, match=r"Row 14, column .wind."):
        titanic_data.read_forest_fires(f"{FIRES_CSV}1,2,aug,fri,90,30,90,5,20,40,{cell},0,0\n".encode())


def test_error_names_the_missing_column():
    with pytest.raises(InputError, match=r"no column .DMC."):
        titanic_data.read_forest_fires(FIRES_CSV.replace("DMC", "other").encode())


def test_conversion_maps_columns_in_file_order():
    fires = titanic_data.read_forest_fires(FIRES_CSV.encode())
    rows = titanic_data.convert_to_passengers(fires)
    assert list(rows) == FEATURES
    assert rows["Age"].tolist() == fires["DC"].tolist()


def test_conversion_bins_ranks_equally_into_known_categories():
    fires = titanic_data.read_forest_fires(FIRES_CSV.encode())
    rows = titanic_data.convert_to_passengers(fires)
    assert rows["Pclass"][fires["FFMC"].sort_values().index].tolist() == [1] * 4 + [2] * 4 + [3] * 4
    assert all(set(rows[name]) == set(categories) for name, categories in CATEGORIES.items())


def test_noise_changes_only_noisy_features():
    train, _, _ = split_titanic()
    perturbed = add_feature_noise(train, train, 2.0)
    assert [name for name in train if not perturbed[name].equals(train[name])] == NOISY_FEATURES


def test_noise_scales_with_feature_standard_deviation():
    train, _, _ = split_titanic()
    noise = add_feature_noise(train, train, 2.0)[NOISY_FEATURES] - train[NOISY_FEATURES]
    assert (noise.std() / train[NOISY_FEATURES].std()).tolist() == pytest.approx([2, 2, 2], rel=0.1)


def test_zero_noise_changes_nothing():
    train, _, _ = split_titanic()
    assert (add_feature_noise(train, train, 0.0) == train).all(axis=None)


def test_standardization_uses_only_training_statistics():
    train, _, test = split_titanic()
    assert standardize_features(train, train).std(axis=0) == pytest.approx(np.ones(7), abs=1e-5)
    assert (standardize_features(test.iloc[:1], train) == standardize_features(test, train)[:1]).all()
