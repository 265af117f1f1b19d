"""A check of a netCDF file that reads only its header."""

from pathlib import Path

from gpexp.io import checksums

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_END_ADDRESS = {0: 40, 1: 44, 2: 28, 3: 28}  # its place in each version of the superblock


def is_whole(path: Path) -> bool:
    """Whether the file is as long as its own header says, with all of its checksum or none."""
    with path.open("rb") as file:
        header = file.read(52)
        if len(header) < 52 or not header.startswith(_SIGNATURE) or header[8] not in _END_ADDRESS:
            return False
        end = int.from_bytes(header[_END_ADDRESS[header[8]] :][:8], "little")
        if end > path.stat().st_size:
            return False
        file.seek(end)
        return not checksums.is_cut_short(file.read(checksums.SIZE), path.name)


def is_cut_short(path: Path) -> bool:
    """And not a file of another kind."""
    with path.open("rb") as file:
        return _SIGNATURE.startswith(file.read(len(_SIGNATURE))) and not is_whole(path)
