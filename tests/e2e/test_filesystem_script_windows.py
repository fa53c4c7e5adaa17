"""The Windows script in PowerShell. Only Windows has the storage commands, so we imitate them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from definitions import WINDOWS_SCRIPT
from sandbox import Json
from sandbox.machine import GIB

VOLUME = "vol-0123456789abcdef0"
DISK = {
    "SerialNumber": "vol0123456789abcdef0_00000001.",
    "PartitionStyle": "GPT",
    "NumberOfPartitions": 2,
    "Size": 16 * GIB,
}
LAST = {"Offset": GIB, "Type": "Basic", "FileSystemType": "NTFS", "Size": 7 * GIB}
STORAGE = """
$disks, $partitions = $env:MACHINE | ConvertFrom-Json
function Update-HostStorageCache {}
function Get-Disk { $disks }
function Get-Partition { $partitions }
function Get-Volume { $input }
function Get-PartitionSupportedSize { @{SizeMax = 15GB} }
function Resize-Partition($Size) { Write-Host resized; $input | ForEach-Object { $_.Size = $Size } }
"""
GROWN = f"grown: type=NTFS filesystem_bytes={15 * GIB} disk_bytes={16 * GIB}"


@pytest.mark.parametrize(
    ("disk", "last", "expected"),
    [
        ({}, {}, f"resized\n{GROWN}"),
        ({}, {"Size": 15 * GIB}, GROWN),
        ({}, {"Type": "Recovery"}, "unchanged: the last partition has the type Recovery"),
        ({}, {"FileSystemType": "ReFS"}, "unchanged: the last partition holds ReFS"),
        ({"PartitionStyle": "MBR", "Size": 2049 * GIB}, {}, "unchanged: the disk has over 2,048"),
        ({"SerialNumber": "vol0123456789abcdef01"}, {}, "unchanged: no basic disk has the serial"),
    ],
)
def test_it_grows_only_ntfs_on_the_last_partition(
    tmp_path: Path, disk: Json, last: Json, expected: str
) -> None:
    script = tmp_path / "script.ps1"
    script.write_text(f'{STORAGE}$VolumeId = "{VOLUME}"\n{WINDOWS_SCRIPT}')
    other, first = DISK | {"SerialNumber": "AWS1"}, LAST | {"Offset": 0, "Type": "Reserved"}
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "MACHINE": json.dumps([[other, DISK | disk], [LAST | last, first]]),
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
        "POWERSHELL_DIAGNOSTICS_OPTOUT": "1",
    }
    command = ["pwsh", "-NoProfile", "-NonInteractive", "-File", str(script)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.stdout.startswith(expected), done.stderr
    assert done.returncode == int(expected.startswith("unchanged"))
