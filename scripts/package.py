"""`package.py BUILT DIST ARCH` lays out cargo-lambda's binaries, with zips and checksums."""

import hashlib
import re
import shutil
import sys
import zipfile
from pathlib import Path

FUNCTIONS = ("capacity", "volumes", "launches")
#: Amazon Linux 2023, which is the `provided.al2023` runtime.
NEWEST_GLIBC = (2, 34)


def check_glibc(binary: Path) -> str:
    """The newest symbol version that the binary asks of glibc, if Lambda has it."""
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


def main(built: Path, dist: Path, arch: str) -> None:
    places = {name: dist / name / "bootstrap" for name in FUNCTIONS}
    places["remediator"] = dist / "remediator"
    for name, place in places.items():
        binary = built / name / "bootstrap"
        glibc = check_glibc(binary)
        place.parent.mkdir(parents=True, exist_ok=True)
        place.unlink(missing_ok=True)
        shutil.copy(binary, place)
        print(f"{place}: {arch}, {place.stat().st_size / 1e6:.1f} MB, needs glibc {glibc}")

    for name in FUNCTIONS:
        write_zip(places[name], dist / f"{name}.zip")
    files = [*(f"{name}.zip" for name in FUNCTIONS), "remediator"]
    sums = (f"{hashlib.sha256((dist / name).read_bytes()).hexdigest()}  {name}\n" for name in files)
    (dist / "SHA256SUMS").write_text("".join(sums))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
