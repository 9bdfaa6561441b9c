"""``ecpc app`` with Streamlit's certificate settings."""

import os
import shutil
import ssl
import subprocess
from http.client import HTTPSConnection

import pytest

from ecpc_cli.app import _resolve_certificate
from ecpc_core.errors import InputError
from tests.support.browser import run_app


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_app_serves_https_at_printed_url(tmp_path):
    options = "-x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", "req", *options.split(), "-out", "cert.pem", "-keyout", "key.pem"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    settings = {"STREAMLIT_SERVER_SSL_CERT_FILE": "cert.pem", "STREAMLIT_SERVER_SSL_KEY_FILE": "key.pem"}
    with run_app(cwd=tmp_path, env=os.environ | settings, stdout=subprocess.PIPE, text=True) as app, app.stdout:
        assert f"https://127.0.0.1:{app.port}" in next(line for line in app.stdout if "ECPC is at" in line)
        context = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        connection = HTTPSConnection("127.0.0.1", app.port, context=context, timeout=60)
        connection.request("GET", "/")
        assert f'content="https://127.0.0.1:{app.port}/"' in connection.getresponse().read().decode()
        connection.close()


@pytest.mark.parametrize(
    ("certificate", "key", "message"),
    [
        ("cert.pem", None, "Set both"),
        ("missing.pem", "cert.pem", "No such file"),
        ("cert.pem", "cert.pem", "not a PEM"),
    ],
)
def test_invalid_certificate_settings_are_refused(tmp_path, certificate, key, message):
    (tmp_path / "cert.pem").write_text("text")
    with pytest.raises(InputError, match=message):
        _resolve_certificate(certificate, key, tmp_path)
