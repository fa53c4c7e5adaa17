"""`package.py BUILT DIST ARCH` lays out cargo-lambda's binaries, with zips and checksums."""

import hashlib
import re
import shutil
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path

FUNCTIONS = ("capacity", "volumes", "launches")
DIST_FILES = (*(f"{name}.zip" for name in FUNCTIONS), "remediator")
#: Amazon Linux 2023, which is the `provided.al2023` runtime.
NEWEST_GLIBC = (2, 34)


def check_glibc(binary: Path) -> str:
    """Returns the glibc version that the binary needs. Exits if Lambda's is older."""
    names = re.findall(rb"\0GLIBC_(\d+)\.(\d+)", binary.read_bytes())
    if not names:
        sys.exit(f"{binary} is not dynamically linked against glibc.")
    major, minor = max((int(major), int(minor)) for major, minor in names)
    if (major, minor) > NEWEST_GLIBC:
        sys.exit(f"{binary} needs glibc {major}.{minor}, which is newer than Lambda's.")
    return f"{major}.{minor}"


def write_zip(binary: Path, path: Path) -> None:
    """The entry has a fixed date, so that an unchanged binary is not deployed again."""
    entry = zipfile.ZipInfo("bootstrap")
    entry.external_attr = 0o100755 << 16
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(entry, binary.read_bytes(), zipfile.ZIP_DEFLATED)


def write_checksums(directory: Path, names: Iterable[str]) -> None:
    sums = {name: hashlib.sha256((directory / name).read_bytes()).hexdigest() for name in names}
    (directory / "SHA256SUMS").write_text("".join(f"{sums[name]}  {name}\n" for name in sums))


def write_dist(binaries: dict[str, Path], dist: Path) -> None:
    for name, binary in binaries.items():
        copy = dist / name / "bootstrap" if name in FUNCTIONS else dist / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy(binary, copy)
    for name in FUNCTIONS:
        write_zip(binaries[name], dist / f"{name}.zip")
    write_checksums(dist, DIST_FILES)


def main(built: Path, dist: Path, arch: str) -> None:
    binaries = {name: built / name / "bootstrap" for name in (*FUNCTIONS, "remediator")}
    glibc = [check_glibc(binary) for binary in binaries.values()]
    write_dist(binaries, dist)
    for name, version in zip(DIST_FILES, glibc, strict=True):
        size = (dist / name).stat().st_size / 1e6
        print(f"{dist / name}: {arch}, {size:.1f} MB, needs glibc {version}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
