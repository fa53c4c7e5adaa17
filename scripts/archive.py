"""`archive.py DIST ARCH` writes the release archive and its SHA256SUMS. Run by `make package`.

The archive has the layout of a checkout, so that the templates find the zips in ../../dist.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from package import DIST_FILES, write_checksums

ROOT = Path(__file__).resolve().parent.parent
#: Git pathspecs. infra/cloudformation holds the templates' sources, which cannot be deployed.
SOURCES = ("LICENSE", ":(glob)*.md", "docs", "events", "infra", ":!infra/cloudformation")
LINK = re.compile(r"\[([^][]+)\]\((?!\w+:)([^)#\s]+)[^)\s]*\)")
#: In each template, what precedes a text that becomes the archive's architecture, and that text.
#: SAM keeps a parameter's last value, so its template must also refuse the other architecture.
#: The Terraform module accepts both, because it can be given other zips.
ARCHITECTURE_EDITS = (
    ("infra/sam/template.yaml", r"\n  Architecture:\n.*?Default: ", "x86_64"),
    ("infra/sam/template.yaml", r"\n  Architecture:\n.*?AllowedValues: \[", "x86_64, arm64"),
    ("infra/terraform/variables.tf", r'variable "architecture" \{.*?default += "', "x86_64"),
)


def _replace_links_to_source(page: str, release: Path) -> None:
    """A link to a file that only a checkout has becomes text that gives the file's path."""

    def replacement(link: re.Match[str]) -> str:
        target = os.path.normpath(Path(page).parent / link[2])
        is_left_out = (ROOT / target).exists() and not (release / target).exists()
        return f"{link[1]} (`{target}` in the source)" if is_left_out else link[0]

    path = release / page
    path.write_text(LINK.sub(replacement, path.read_text("utf-8")), "utf-8")


def copy_release(dist: Path, arch: str, destination: Path) -> None:
    """Copies only tracked files, because infra/ may also hold someone's Terraform state."""
    tracked = subprocess.check_output(["git", "ls-files", "-z", *SOURCES], cwd=ROOT, text=True)
    files = {name: ROOT / name for name in tracked.split("\0") if name}
    files |= {f"dist/{name}": dist / name for name in DIST_FILES}
    for name, source in files.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, destination / name)
    write_checksums(destination / "dist", DIST_FILES)
    for page in (name for name in files if name.endswith(".md")):
        _replace_links_to_source(page, destination)
    for name, prefix, old in ARCHITECTURE_EDITS:
        template = destination / name
        pattern = re.compile(f"({prefix}){old}", re.DOTALL)
        text, count = pattern.subn(rf"\g<1>{arch}", template.read_text())
        if count != 1:
            sys.exit(f"{name} has no architecture to set.")
        template.write_text(text)


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
    return entry


def write_archive(dist: Path, arch: str) -> Path:
    path = dist / f"remediator-linux-{arch}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch:
        copy_release(dist, arch, Path(scratch))
        with tarfile.open(path, "w:gz", compresslevel=6) as archive:
            for entry in sorted(Path(scratch).iterdir()):
                archive.add(entry, entry.name, filter=_owned_by_root)
    # As in a published release, the checksums are those of the archives. Each has its own inside.
    write_checksums(dist, sorted(each.name for each in dist.glob("remediator-*.tar.gz")))
    return path


if __name__ == "__main__":
    print(write_archive(Path(sys.argv[1]), sys.argv[2]))
