"""The frozen sentence encoders, and the download and verification of their files.

Stored checkpoints depend on these embeddings. Importing this module loads neither ONNX Runtime nor the tokenizer.
"""

import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.io.downloads import HubFile, compute_checksum

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

DIRECTORY_VARIABLE, TOKENIZER_FILE = "ECPC_ENCODER", "tokenizer.json"
WIDTH = 384
MAX_CHARACTERS = 5000  # of a text; bounds the tokenizer's time
BATCH_TOKENS = 512
LANGUAGE_SAMPLE_SIZE, MAX_NON_ENGLISH_FRACTION = 2000, 0.1

_load_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class EncoderSpec:
    """A pinned ONNX export of a sentence-transformers model.

    Attributes:
        name: The value of ``--encoder``, which manifests store.
        checksums: The SHA-256 digests of the weights file and of the tokenizer file, in that order, by name.
        max_tokens: The length to which texts are truncated.
        is_quantized: Whether activations are scaled per batch, so that each text needs a batch of its own.
    """

    name: str
    title: str
    revision: str
    checksums: dict[str, str]
    megabytes: int
    max_tokens: int
    is_quantized: bool = False

    @property
    def weights_file(self) -> str:
        return next(iter(self.checksums))

    @property
    def download_notice(self) -> str:
        return (
            f"Text models need a pretrained sentence encoder, {self.title} ({self.megabytes} MB). It will be "
            "downloaded once from huggingface.co and kept on this computer. No text is sent anywhere."
        )

    @property
    def download_hint(self) -> str:
        urls = " and ".join(self._get_hub_file(name).url for name in self.checksums)
        return (
            f'To get the encoder by hand, save {urls} in a folder named "{self.name}", and give the folder above it '
            f"in the environment variable {DIRECTORY_VARIABLE}."
        )

    def has_local_files(self) -> bool:
        return all(map(self._find_local_file, self.checksums))

    def fetch_files(self) -> list[Path]:
        """Return the verified weights and tokenizer files. A download is announced on stderr."""
        if not self.has_local_files():
            print(self.download_notice, file=sys.stderr)
        return [self.fetch_file(name) for name in self.checksums]

    def fetch_file(self, name: str) -> Path:
        """Return the verified file ``name``, downloading it if there is no local copy."""
        path = self._find_local_file(name) or self._get_hub_file(name).download(self.title, self.download_hint)
        if (actual := compute_checksum(path)) != (expected := self.checksums[name]):
            raise InputError(
                f"The encoder's {path.name} is damaged, or is not that of {self.title}: its checksum is "
                f"{actual[:12]}…, not {expected[:12]}…. Delete it, and download it again. {self.download_hint}"
            )
        return path

    def _find_local_file(self, name: str) -> Path | None:
        if not (root := os.environ.get(DIRECTORY_VARIABLE)):
            return self._get_hub_file(name).find_cached()
        directories, file_name = (Path(root, self.name), Path(root)), PurePosixPath(name).name
        paths = (directory.expanduser() / relative for directory in directories for relative in (file_name, name))
        if (path := next(filter(Path.is_file, paths), None)) is None:
            raise InputError(f"The folder in {DIRECTORY_VARIABLE} holds no {file_name}. {self.download_hint}")
        return path

    def _get_hub_file(self, name: str) -> HubFile:
        return HubFile(f"Xenova/{self.title}", self.revision, name)


ENGLISH = EncoderSpec(
    "english",
    "all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        "onnx/model.onnx": "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
        TOKENIZER_FILE: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
    megabytes=91,
    max_tokens=256,
)
MULTILINGUAL = EncoderSpec(
    "multilingual",
    "paraphrase-multilingual-MiniLM-L12-v2",
    "2c4055b12046f11709e9df2c122e59ffbdc2f900",
    {
        "onnx/model_quantized.onnx": "66fc00f5f29afcaff34092e1bdd20008ca3918265a82fb9695a551e510cc4ebc",
        TOKENIZER_FILE: "b60b6b43406a48bf3638526314f3d232d97058bc93472ff2de930d43686fa441",
    },
    megabytes=135,
    max_tokens=128,
    is_quantized=True,
)
ENCODERS = {spec.name: spec for spec in (ENGLISH, MULTILINGUAL)}


class SentenceEncoder:
    """Maps texts to unit vectors. A text's vector does not depend on the other texts, so equal texts tie exactly."""

    def __init__(self, spec: EncoderSpec, weights_path: Path, tokenizer_path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library initializes
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options, thread_count = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(thread_count) if thread_count.isdecimal() else os.process_cpu_count() or 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.x64quantprecision", "1")  # no overflow on processors without VNNI
        self.spec, self._tokenizer = spec, _load_tokenizer(tokenizer_path)
        self._session = onnxruntime.InferenceSession(str(weights_path), options, providers=["CPUExecutionProvider"])

    def tokenize(self, text: str) -> tuple[list[int], bool]:
        """Return at most ``max_tokens`` token ids, and whether the text was truncated."""
        head = " ".join(text[:MAX_CHARACTERS].encode(errors="replace").decode().split())
        ids, limit = self._tokenizer.encode(head, padding=None, truncation=None).ids, self.spec.max_tokens
        return [*ids[:-1][: limit - 1], ids[-1]], len(ids) > limit or len(text) > MAX_CHARACTERS

    def embed(self, texts: Sequence[str], report: Callable[[float], None] = lambda _: None) -> tuple[np.ndarray, int]:
        """Return (n, 384) embeddings and the number of truncated texts. ``report`` gets the completed fraction."""
        tokenized = [self.tokenize(text) for text in texts]
        lengths = np.array([len(ids) for ids, _ in tokenized], int)
        embeddings, done_count, total_count = np.empty((len(texts), WIDTH), np.float32), 0, int(lengths.sum())
        for length in np.unique(lengths).tolist():  # batches of equal lengths need no padding
            rows = np.flatnonzero(lengths == length)
            batch_size = 1 if self.spec.is_quantized else max(BATCH_TOKENS // length, 1)
            for batch in np.split(rows, range(batch_size, len(rows), batch_size)):
                embeddings[batch] = self._embed_batch(np.array([tokenized[row][0] for row in batch], np.int64))
                done_count += length * len(batch)
                report(done_count / total_count)
        return embeddings, sum(is_truncated for _, is_truncated in tokenized)

    def _embed_batch(self, ids: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        means = np.asarray(self._session.run(None, inputs)[0]).mean(axis=1)
        return means / np.linalg.norm(means, axis=1, keepdims=True)


def load_encoder(spec: EncoderSpec) -> SentenceEncoder:
    """Return the cached, shared encoder; raise ``InputError`` if its files are unavailable or corrupt."""
    with _load_lock:
        return _load_cached(spec, *spec.fetch_files())


def choose_encoder(texts: Sequence[str]) -> EncoderSpec:
    """Return ``MULTILINGUAL`` if over a tenth of the words are in texts that are not English, and else ``ENGLISH``.

    A text is not English if the English vocabulary lacks most of its words. Short ASCII words are not counted, since
    the vocabulary has nearly all of them. This downloads only the English tokenizer (1 MB).
    """
    if not ENGLISH.has_local_files():
        print("To tell the language, an English vocabulary (1 MB) is fetched from huggingface.co.", file=sys.stderr)
    vocabulary, non_english_count, word_count = _load_tokenizer(ENGLISH.fetch_file(TOKENIZER_FILE)), 0, 0
    for text in texts[:: len(texts) // LANGUAGE_SAMPLE_SIZE + 1]:
        words = [word for word in re.findall(r"[^\W\d_]+", text[:1000].lower()) if len(word) > 3 or not word.isascii()]
        known_count = sum(word.isascii() and vocabulary.token_to_id(word) is not None for word in words)
        non_english_count += len(words) * (2 * known_count < len(words))
        word_count += len(words)
    return MULTILINGUAL if non_english_count > MAX_NON_ENGLISH_FRACTION * word_count else ENGLISH


_load_cached = lru_cache(maxsize=len(ENCODERS))(SentenceEncoder)


@lru_cache(maxsize=len(ENCODERS))
def _load_tokenizer(path: Path) -> CompiledTokenizer:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(path).compile()
