"""Download, without telemetry, of pinned files from the Hugging Face hub, and their checksums."""

import errno
import hashlib
import socket
import ssl
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ecpc_core.errors import InputError
from ecpc_core.formatting import sanitize_text


@dataclass(frozen=True)
class HubFile:
    """The file ``name`` at the commit ``revision`` of a model repository."""

    repository: str
    revision: str
    name: str

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.name}"

    def find_cached(self) -> Path | None:
        """Return the file in the Hugging Face cache, or None if it must be downloaded."""
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, self.name, revision=self.revision)
        return Path(cached) if isinstance(cached, str) else None

    def download(self, title: str, hint: str) -> Path:
        """Download the file to the cache. On failure, raise ``InputError`` with ``title``, the cause and ``hint``."""
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

        # The client reads its environment variable once, on import, which may have happened already.
        constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            # This request fails immediately when offline, whereas the download retries for 30 seconds.
            get_hf_file_metadata(hf_hub_url(self.repository, self.name, revision=self.revision), token=False)
            return Path(hf_hub_download(self.repository, self.name, revision=self.revision, token=False))
        except Exception as error:  # huggingface_hub and its HTTP library share no exception base class
            raise InputError(f"{title} could not be downloaded: {_format_failure(error)} {hint}") from error


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 digest of a file, cached until the file is modified."""
    return _hash_file(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _hash_file(path: Path, _mtime: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _format_failure(error: BaseException) -> str:
    """Describe why a download failed, from the chain of exceptions that led to ``error``."""
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for cause in chain:
        match cause:
            case OfflineModeIsEnabled():
                return "the environment variable HF_HUB_OFFLINE forbids downloads. Unset it, and try again."
            case HfHubHTTPError(response=response):
                return f"the server answered with HTTP status {response.status_code} ({response.reason_phrase})."
            case ssl.SSLCertVerificationError():
                return "the server's certificate is not trusted. Behind a proxy, set SSL_CERT_FILE to its certificate."
            case TimeoutError():
                return "the server did not answer in time. Try again."
            case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EROFS | errno.EACCES | errno.ENOTDIR):
                return f"it cannot be saved in the Hugging Face cache ({cause.strerror}). HF_HOME moves the cache."
            case socket.gaierror() | ConnectionError() | OSError(errno=errno.ENETUNREACH | errno.EHOSTUNREACH):
                return f"the server cannot be reached ({cause.strerror or cause}). Check the internet connection."
    return f"{sanitize_text(str(chain[-1]) or type(chain[-1]).__name__).rstrip('.')}."
