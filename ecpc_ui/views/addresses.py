"""The server's URLs, derived from Streamlit's configuration."""

import ipaddress
import os
import shutil
import socket
import sys
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import streamlit as st
from streamlit import net_util

WILDCARD_HOSTS = {"0.0.0.0": socket.AF_INET, "::": socket.AF_INET6}
# Name prefixes of container, virtual machine and tunnel interfaces, which the local network cannot usually reach.
_VIRTUAL_PREFIXES = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "tun", "utun", "tailscale", "wg")


def get_bind_host() -> str:
    return st.get_option("server.address") or "0.0.0.0"


def get_local_url() -> str:
    """Return the URL for a browser on the server's host."""
    return _format_url("localhost" if get_bind_host() in WILDCARD_HOSTS else get_bind_host())


def get_network_urls() -> list[str]:
    """Return the URLs for other devices, physical interfaces first. The list is empty when bound to loopback."""
    if get_bind_host() not in WILDCARD_HOSTS:
        return [] if is_local(get_local_url()) else [get_local_url()]
    status = psutil.net_if_stats()
    candidates = [
        (name.lower().startswith(_VIRTUAL_PREFIXES), ipaddress.ip_address(entry.address))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == WILDCARD_HOSTS[get_bind_host()] and name in status and status[name].isup
    ]
    return [_format_url(str(ip)) for _, ip in sorted(candidates) if not (ip.is_loopback or ip.is_link_local)]


def is_local(address: str) -> bool:
    """Return whether the URL ``address`` is reachable only from the server's host."""
    host = urlsplit(address).hostname or "localhost"
    return host in ("localhost", "::1", *WILDCARD_HOSTS) or host.startswith("127.")


def print_urls() -> None:
    """Print the server's URLs, replacing Streamlit's banner, which queries an external IP lookup service."""
    print(f"ECPC is at {get_local_url()}  (Ctrl+C stops it)", flush=True)
    for address in get_network_urls():
        print(f"For the class: {address}  (QR code: {get_local_url().rstrip('/')}/invite)", flush=True)


def disable_ip_lookups() -> None:
    """Disable the IP lookups that Streamlit runs on cross-origin requests. It has no setting for this."""
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)


def format_share_command() -> str:
    """Return the shell command that starts this installation on all network interfaces."""
    from ecpc_ui.report.commands import format_command  # deferred: importing it loads the model code

    if "MAKELEVEL" in os.environ:
        return 'make run ARGS="--host 0.0.0.0"'
    executable = shutil.which("ecpc")
    is_same_install = executable and Path(executable).resolve().parent == Path(sysconfig.get_path("scripts")).resolve()
    return format_command(
        [*(["ecpc"] if is_same_install else [sys.executable, "-m", "ecpc_cli"]), "app", "--host", "0.0.0.0"]
    )


def _format_url(host: str) -> str:
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{st.get_option('server.port')}{base and f'/{base}/'}"
