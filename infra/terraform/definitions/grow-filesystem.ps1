# Needs $VolumeId. The output is that of grow-filesystem.sh.
# It never sets an exit status, because Systems Manager reboots the instance after 3010.
$ErrorActionPreference = "Stop"
$result = "unchanged"
try {
  Update-HostStorageCache
  $serial = $VolumeId.Replace("-", "")
  $disk = Get-Disk | Where-Object SerialNumber -match "^$serial(?![0-9a-f])"
  if (($disk | Measure-Object).Count -ne 1) { throw "no basic disk has the serial number of $VolumeId" }
  if ($disk.PartitionStyle -eq "MBR" -and $disk.Size -gt 2TB) { throw "the disk has over 2,048 GiB and uses MBR. Convert it to GPT" }
  if (-not $disk.NumberOfPartitions) { throw "the disk has no partition" }
  $last = $disk | Get-Partition | Sort-Object Offset | Select-Object -Last 1
  if ($last.Type -notin "Basic", "IFS") { throw "the last partition has the type $($last.Type)" }
  $type = ($last | Get-Volume).FileSystemType
  if ($type -ne "NTFS") { throw "the last partition holds $type, not NTFS" }
  $result = "failed"
  $largest = ($last | Get-PartitionSupportedSize).SizeMax
  # Windows refuses to add less than 1 MiB.
  if ($largest - $last.Size -ge 1MB) { $last | Resize-Partition -Size $largest }
  "grown: type=NTFS filesystem_bytes=$(($last | Get-Volume).Size) disk_bytes=$($disk.Size)"
} catch {
  "${result}: $($_.Exception.Message -replace "\s+", " ")"
  throw
}
