"""``ecpc app``: serve the app."""

import argparse
import os
import runpy
import socket
import ssl
import threading
import webbrowser
from pathlib import Path

from ecpc_core.errors import InputError
from ecpc_core.locations import ROOT

DEFAULT_PORTS = range(8501, 8521)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help=f"default: the first free port from {DEFAULT_PORTS[0]}")
    parser.add_argument(
        "--host", default="127.0.0.1", help="default: this computer only. 0.0.0.0 lets in everyone on your network"
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")


def run_command(arguments: argparse.Namespace) -> None:
    listener = _open_listener(arguments.host, DEFAULT_PORTS if arguments.port is None else [arguments.port])
    host, port = listener.getsockname()[:2]

    import streamlit as st
    import uvicorn

    # The app prints its addresses from these, and Streamlit checks a browser's origin against them.
    os.environ.update(STREAMLIT_SERVER_ADDRESS=host, STREAMLIT_SERVER_PORT=str(port))

    # Streamlit reads .streamlit/config.toml (theme, no telemetry) from the working directory.
    launch_directory = Path.cwd()
    os.chdir(ROOT)
    app = runpy.run_path(str(ROOT / "app.py"))["app"]
    certificate, key = _resolve_certificate(
        st.get_option("server.sslCertFile"), st.get_option("server.sslKeyFile"), launch_directory
    )
    if not arguments.no_browser:
        from ecpc_ui.views.addresses import get_local_url

        threading.Thread(target=webbrowser.open, args=[get_local_url()], daemon=True).start()
    config = uvicorn.Config(
        app,
        log_level="warning",
        ssl_certfile=certificate,
        ssl_keyfile=key,
        ws_max_size=2**20,
        ws_per_message_deflate=st.get_option("server.enableWebsocketCompression"),
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(config).run([listener])


def _resolve_certificate(certificate: str | None, key: str | None, directory: Path) -> tuple[str | None, str | None]:
    """Validate Streamlit's TLS settings. Relative paths are looked up in ``directory``, and then in ``ROOT``."""
    if not certificate and not key:
        return None, None
    if not certificate or not key:
        raise InputError("Set both server.sslCertFile and server.sslKeyFile to serve HTTPS, or neither to serve HTTP.")
    certificate, key = (str(directory / name) if (directory / name).exists() else name for name in (certificate, key))
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(certificate, key)
    except OSError as error:
        cause = "they are not a PEM certificate and its key" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(
            f"Cannot load server.sslCertFile {certificate} and server.sslKeyFile {key}: {cause}."
        ) from error
    return certificate, key


def _open_listener(host: str, ports: range | list[int]) -> socket.socket:
    for port in ports:
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            last_error = error
            continue
        # Accepted connections inherit this option. Nagle's algorithm can delay a small reply by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    raise InputError(f"Cannot listen on {host}, port {port}: {last_error}. Try another --port or --host.")
