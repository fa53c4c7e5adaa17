"""Runs the rows that are named, or all of them. Exits with 1 if a target is missed."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from bench.figure import Figure
from bench.rig import Rig
from bench.rows import ROWS
from sandbox import Sandbox
from sandbox.programs import ROOT


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    names = parser.parse_args().rows or list(ROWS)
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}: choose from {', '.join(ROWS)}")
    os.environ.setdefault("REMEDIATOR_BIN_DIR", str(ROOT / "dist"))

    missed: list[Figure] = []
    with Sandbox(real_time=True) as sandbox, tempfile.TemporaryDirectory() as directory:
        rig = Rig(sandbox, Path(directory))
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. {rig.custodian.versions}")
        for name in names:
            print(f"\n{name}: {ROWS[name].__doc__}\n{Figure.HEADING}", flush=True)
            rig.reset()
            for figure in ROWS[name](rig):
                print(figure, flush=True)
                missed += [figure] if figure.is_missed else []
            sandbox.check()
    print("\nMISSED:" if missed else "\nEvery target of these rows is met.", *missed, sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
