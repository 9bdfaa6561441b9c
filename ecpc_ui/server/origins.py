"""The app's base URL, and the validation of Host and Origin headers against DNS rebinding and cross-site requests."""

import ipaddress
import re
from urllib.parse import urlsplit

import streamlit as st
from starlette.requests import HTTPConnection
from streamlit.web.server.server_util import allowlisted_origins, is_url_from_allowed_origins
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed

HOST_ERROR = (
    "This server does not answer to that host name. If you run it behind a proxy or a tunnel, "
    "add the name to Streamlit's server.allowedHosts setting (STREAMLIT_SERVER_ALLOWED_HOSTS)."
)
ORIGIN_ERROR = "This server does not accept requests from other sites' pages."
_HOST_PATTERN = re.compile(r"(?:([\w.-]+)|\[([0-9a-f:.]+)\])(?::\d{1,5})?", re.ASCII)


def get_base_path() -> str:
    """Return ``server.baseUrlPath`` with a leading and no trailing slash, or "" if it is not set."""
    return f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def is_loopback(hostname: str) -> bool:
    """Return whether ``hostname`` always refers to the local machine.

    >>> [is_loopback(name) for name in ("localhost", "127.0.0.2", "::1", "127.0.0.1.example.org", "0.0.0.0")]
    [True, True, True, False, False]
    """
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return hostname.removesuffix(".").rpartition(".")[2] == "localhost"


def find_header_error(connection: HTTPConnection) -> str | None:
    """Return the reason to refuse ``connection``, or None if its Host and Origin headers are acceptable."""
    host, origin = connection.headers.get("host", "").lower(), connection.headers.get("origin")
    is_private = is_loopback(st.get_option("server.address") or "")
    if not _accepts_host(host, is_private):
        return HOST_ERROR
    if origin is None or origin.lower().partition("://")[2] == host or origin in allowlisted_origins():
        return None
    return ORIGIN_ERROR if is_private or not is_url_from_allowed_origins(origin) else None


def get_root_url(connection: HTTPConnection) -> str:
    """Return the app's absolute URL, with a trailing slash, for a connection that passed ``find_header_error``.

    Forwarded host headers are ignored. A response that contains the result must not be stored by shared caches.
    """
    return f"{connection.scope['scheme']}://{connection.headers['host']}{get_base_path()}/"


def _accepts_host(host: str, is_private: bool) -> bool:
    if (match := _HOST_PATTERN.fullmatch(host)) is None:
        return False
    hostname = match[1] or match[2]
    if is_loopback(hostname):
        return True
    if st.get_option("server.allowedHosts"):
        return is_host_allowed(host)
    return not is_private or hostname == _get_public_hostname()


def _get_public_hostname() -> str | None:
    address = st.get_option("browser.serverAddress")
    return urlsplit(address if "://" in address else f"//{address}").hostname
