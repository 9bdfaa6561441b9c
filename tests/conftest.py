import os

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def state_directory(tmp_path_factory):
    """Keep the digests of the commands' output files out of the user's state directory."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


# The hub client reads this on import, and an inherited value above the socket's limit makes every download fail.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "1500"
