"""Compiled code on disk. What is damaged, or cannot be read or written, is only compiled again.

Numba's own files have no checksum, so a cut one raises and a flipped byte is run as machine code. It has no
setting for this, and so its cache is subclassed.
"""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

_DIGEST_BYTES = hashlib.sha256().digest_size


class _Files:
    """One for each signature and processor, with no index that could fall out of step with them."""

    def __init__(self, stem: Path, version: object) -> None:
        self._stem, self._version = stem, version

    def _path(self, key: Any) -> Path:
        return Path(
            f"{self._stem}.{hashlib.sha256(repr((self._version, key)).encode()).hexdigest()[:16]}.nbc"
        )

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
            if digest == hashlib.sha256(content).digest():
                found, code = pickle.loads(content)
                return code if found == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        content, path = serialize.dumps((key, code)), self._path(key)
        draft = path.with_suffix(f".{os.urandom(8).hex()}")
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class CheckedCache(caching.FunctionCache):
    """Raises RuntimeError if there is no folder that it could write to."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        version = numba.__version__, self._impl.locator.get_source_stamp()
        self._cache_file = _Files(Path(self.cache_path, self._impl.filename_base), version)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
