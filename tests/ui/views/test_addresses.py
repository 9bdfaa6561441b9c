"""The URLs that are printed and displayed. Settings and interfaces are mocked; no socket is opened."""

import runpy
import socket
import sys
import tomllib
from types import SimpleNamespace

import psutil
import pytest
import streamlit as st
from streamlit import config, net_util
from streamlit.web import bootstrap
from streamlit.web.server.server_util import is_url_from_allowed_origins

from ecpc_core.locations import ROOT
from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.views import addresses

INTERFACES = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "wlan0": "192.168.1.20", "eth0": "169.254.3.4"}


@pytest.fixture
def configure_server(monkeypatch):
    def configure(address, interfaces=INTERFACES, base=""):
        settings = {"server.address": address, "server.port": 80, "server.baseUrlPath": base}
        entries = {name: [SimpleNamespace(family=socket.AF_INET, address=ip)] for name, ip in interfaces.items()}
        monkeypatch.setattr(st, "get_option", settings.get)
        monkeypatch.setattr(psutil, "net_if_addrs", lambda: entries)
        monkeypatch.setattr(psutil, "net_if_stats", lambda: dict.fromkeys(interfaces, SimpleNamespace(isup=True)))

    return configure


@pytest.fixture
def render_invite_page(monkeypatch):
    def render_page(**values):
        panels = []
        monkeypatch.setattr("ecpc_ui.server.component.show_panel", panels.append)
        runpy.run_path(str(ROOT / "pages" / "invite.py"))
        return str(serialize_blocks(panels[0].render(panels[0].parse_state(values)[0])))

    return render_page


@pytest.fixture
def ip_lookups(monkeypatch):
    """Replace Streamlit's IP lookups with mocks, and return the list that records their calls."""
    calls = []
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, lambda name=name: calls.append(name))
    project_config = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())
    settings = {f"logger.{name}": value for name, value in project_config["logger"].items()}
    settings |= {"server.address": "0.0.0.0", "server.headless": True}
    get_option = config.get_option
    monkeypatch.setattr(config, "get_option", lambda name: settings.get(name) or get_option(name))
    return calls


def test_network_urls_list_physical_interfaces_first(configure_server):
    configure_server("0.0.0.0")
    assert addresses.get_network_urls() == ["http://192.168.1.20:80", "http://172.17.0.1:80"]


@pytest.mark.parametrize("address", ["127.0.0.1", "localhost", "::1"])
def test_network_urls_are_empty_on_loopback(configure_server, address):
    configure_server(address)
    assert addresses.get_network_urls() == []


def test_printed_urls_include_base_path(configure_server, capsys):
    configure_server("0.0.0.0", base="/ecpc")
    addresses.print_urls()
    local_line, network_line, _ = capsys.readouterr().out.splitlines()
    assert "http://localhost:80/ecpc/ " in local_line
    assert network_line == "For the class: http://192.168.1.20:80/ecpc/  (QR code: http://localhost:80/ecpc/invite)"


def test_invite_page_urls_include_base_path(configure_server, render_invite_page):
    configure_server("0.0.0.0", base="/ecpc")
    assert "<p>http://192.168.1.20:80/ecpc/tour</p>" in render_invite_page(page="tour")
    assert "<p>http://192.168.1.20:80/ecpc/</p>" in render_invite_page()


def test_invite_page_reports_missing_network(configure_server, render_invite_page):
    configure_server("0.0.0.0", {"lo": "127.0.0.1"})
    assert "this computer is offline" in render_invite_page()


def test_invite_page_suggests_make_command_on_loopback(configure_server, render_invite_page, monkeypatch):
    configure_server("127.0.0.1")
    monkeypatch.setenv("MAKELEVEL", "1")
    html = render_invite_page()
    assert "only this computer can open" in html
    assert "make run ARGS=" in html


def test_share_command_uses_interpreter_when_ecpc_is_not_on_path(monkeypatch):
    monkeypatch.delenv("MAKELEVEL", raising=False)
    monkeypatch.setenv("PATH", "")
    assert addresses.format_share_command() == f"{sys.executable} -m ecpc_cli app --host 0.0.0.0"


def test_streamlit_banner_makes_no_ip_lookup(ip_lookups):
    bootstrap._print_url(False)
    assert not ip_lookups


def test_disable_ip_lookups_prevents_lookup_on_cross_origin_request(ip_lookups):
    assert not is_url_from_allowed_origins("http://elsewhere.test")
    assert sorted(ip_lookups) == ["get_external_ip", "get_internal_ip"]
    ip_lookups.clear()
    addresses.disable_ip_lookups()
    assert not is_url_from_allowed_origins("http://elsewhere.test")
    assert not ip_lookups
