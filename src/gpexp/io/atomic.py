"""Files appear whole or not at all."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

# These name what the shell has opened for this process. That may be a plain file which it appends to.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def replacing(path: Path) -> AbstractContextManager[Path]:
    """A temporary name to write to, whose contents `path` gets if the block ends without an error.

    A link is followed, an old file's owner and permissions are kept, and a FIFO or a device is written to.
    """
    is_stream = str(path).startswith(_DESCRIPTORS) or (path.exists() and not path.is_file())
    return _streamed(path) if is_stream else _renamed(Path(os.path.realpath(path)))


@contextmanager
def _streamed(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield (temporary := Path(folder, path.name))
        sys.stdout.flush()
        with temporary.open("rb") as contents, path.open("ab") as stream:
            shutil.copyfileobj(contents, stream)


@contextmanager
def _renamed(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.partial")
    if (is_old := path.exists()) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is write-protected", str(path))
    try:
        if is_old:
            temporary.touch(0o600)  # nobody may read the new contents who could not read the old
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            _inherit(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _inherit(old: Path, new: Path) -> None:
    """Its owner and group as far as this user may give them, its mode and its access list; not its time."""
    before, now = old.stat(), new.stat()
    with suppress(PermissionError):
        if before.st_gid != now.st_gid:
            os.chown(new, -1, before.st_gid)
        if before.st_uid != now.st_uid:
            os.chown(new, before.st_uid, -1)
    with suppress(PermissionError):  # of a file system that has no modes
        shutil.copystat(old, new)
        os.utime(new, ns=(now.st_atime_ns, now.st_mtime_ns))


def write_if_changed(path: Path, text: str) -> None:
    """Leaves the modification time alone unless the contents differ."""
    content = text.encode()
    if not path.exists() or path.read_bytes() != content:
        with replacing(path) as temporary:
            temporary.write_bytes(content)
