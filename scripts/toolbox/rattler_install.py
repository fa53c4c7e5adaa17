"""`rattler_install.py PREFIX SPEC` installs a conda-forge package. Runs in py-rattler's venv."""

import asyncio
import os
import sys

import rattler


async def install(prefix: str, spec: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=machine)
    for record in records:
        print(f"{record.file_name} ({(record.size or 0) / 1e6:.1f} MB)", flush=True)
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


asyncio.run(install(*sys.argv[1:]))
# Rattler's worker threads can crash the interpreter while it shuts down.
os._exit(0)
