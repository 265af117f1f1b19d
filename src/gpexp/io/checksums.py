"""A checksum at the end of a netCDF file, which covers every byte and is checked before any is parsed.

Readers ignore what lies beyond the length that a file's header gives. The library cuts it off when it edits
a file, so a checksum that is there and wrong means damage.
"""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

_MARK = b"gpexp sha256"
_DIGEST = hashlib.sha256().digest_size
SIZE = 2 * _DIGEST + len(_MARK)  # the digests of the file's name and of all before, and the mark
_BLOCK = 2**20


def append(file: Path, name: str) -> None:
    """To a file that will have that name."""
    with file.open("rb+") as stream:
        digest = hashlib.file_digest(stream, "sha256")
        digest.update(label := _label(name))
        stream.write(label + digest.digest() + _MARK)


def is_present(stream: BinaryIO) -> bool:
    stream.seek(max(stream.seek(0, os.SEEK_END) - len(_MARK), 0))
    return stream.read() == _MARK


def is_right(stream: BinaryIO, name: str | None = None) -> bool:
    """With a name, also whether the file was written under that one."""
    digest, left = hashlib.sha256(), stream.seek(0, os.SEEK_END) - SIZE
    stream.seek(0)
    for start in range(0, left, _BLOCK):
        digest.update(stream.read(min(_BLOCK, left - start)))
    digest.update(label := stream.read(_DIGEST))
    return stream.read() == digest.digest() + _MARK and (name is None or label == _label(name))


def is_cut_short(tail: bytes, name: str) -> bool:
    """Whether what follows the contents of a file of that name is only the start of a checksum."""
    return 0 < len(tail) < SIZE and _label(name).startswith(tail[:_DIGEST])


def is_wrong(path: Path) -> bool:
    """Of a file that may have none, as it is from an earlier release, or has been edited."""
    with path.open("rb") as stream:
        return is_present(stream) and not is_right(stream)


def _label(name: str) -> bytes:
    return hashlib.sha256(os.fsencode(name)).digest()
