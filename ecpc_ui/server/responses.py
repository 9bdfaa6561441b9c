"""Compressed, cacheable HTTP responses. Content is generated and compressed in worker threads, on first request."""

import gzip
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

import anyio
from starlette.requests import Request
from starlette.responses import Response

from ecpc_ui.server.assets import compute_digest

IMMUTABLE = "public, max-age=31536000, immutable"
# The operating system's table of media types is not reliable: Windows can map .js to text/plain.
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".woff2": "font/woff2",
    ".png": "image/png",
    ".json": "application/json",
}
_COMPRESSED_TYPES = ("font/woff2", "image/png")
_LIMITER = anyio.CapacityLimiter(4)


@dataclass(frozen=True)
class Resource:
    """A response body, with its gzip encoding unless the format is already compressed."""

    content: bytes
    gzip_content: bytes | None
    media_type: str
    etag: str

    @classmethod
    def from_content(cls, content: bytes, media_type: str) -> Resource:
        gzip_content = None if media_type in _COMPRESSED_TYPES else gzip.compress(content, compresslevel=6, mtime=0)
        return cls(content, gzip_content, media_type, f'W/"{compute_digest(content)}"')

    def create_response(self, request: Request, cache_control: str) -> Response:
        """Return 304 if the client's copy is current, and otherwise the smallest encoding that it accepts."""
        headers = {"Cache-Control": cache_control, "ETag": self.etag, "Vary": "Accept-Encoding"}
        if self.etag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        if self.gzip_content and "gzip" in request.headers.get("accept-encoding", ""):
            return Response(self.gzip_content, 200, headers | {"Content-Encoding": "gzip"}, self.media_type)
        return Response(self.content, 200, headers, self.media_type)


_resources: dict[str, Resource] = {}
_locks: dict[str, anyio.Lock] = defaultdict(anyio.Lock)


async def generate_resource(generate: Callable[[], bytes], media_type: str) -> Resource:
    """Call ``generate`` and compress its result, in a worker thread."""
    return await anyio.to_thread.run_sync(lambda: Resource.from_content(generate(), media_type), limiter=_LIMITER)


async def load_resource(path: str, generate: Callable[[], bytes]) -> Resource:
    """Return the resource at ``path``, generating it once per process. ``path`` must come from a finite set."""
    if path not in _resources:
        async with _locks[path]:
            if path not in _resources:
                _resources[path] = await generate_resource(generate, _MEDIA_TYPES[PurePosixPath(path).suffix])
    return _resources[path]
