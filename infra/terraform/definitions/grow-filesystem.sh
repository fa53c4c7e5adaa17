#!/bin/sh
# Usage: grow-filesystem.sh VOLUME_ID [DEVICE_LETTERS]
# The last line of output starts with "grown:", "unchanged:" or "failed:".
# The status is 0 or 1, because Systems Manager reboots the instance after 194.
set -u
# growpart needs temporary files, and the root file system may be full.
export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin" TMPDIR=/run
unchanged() { echo "unchanged: $*"; exit 1; }
failed() { echo "failed: $1: $(echo "$said" | tail -n 2 | tr "\n" " ")"; exit 1; }
need() { command -v "$1" >/dev/null || unchanged "$1 is not installed"; }
probe() { blkid -p -o value -s "$1" "$2"; }
ask() { lvm "$1" --noheadings -o "$2" "$3" | tr -d " " | sort -u; }
disks() { lsblk -dnpro NAME,SERIAL | grep -Ex "$1" | tail -n 1 | cut -d" " -f1; }

disk=$(disks ".* vol-?${1#vol-}")
# Xen shows no serial numbers.
[ -n "$disk" ] || [ $# = 1 ] || disk=$(disks "/dev/(xvd|sd)($2) ?")
[ -b "$disk" ] || unchanged "no disk has the serial number of $1, as on a Xen instance"
bytes=$(lsblk -dnbro SIZE "$disk")

part=$disk
last=$(partx -gro START,NR "$disk" 2>/dev/null | sort -n | tail -n 1 | cut -d" " -f2)
if [ -n "$last" ]; then
  case $disk in *[0-9]) part=${disk}p$last ;; *) part=$disk$last ;; esac
  if [ "$(probe PTTYPE "$disk")" = dos ]; then
    [ "$bytes" -le 2199023255552 ] || unchanged "$disk has over 2,048 GiB and uses MBR. Convert it to GPT"
    [ "$last" -le 4 ] || unchanged "$part is a logical partition"
  fi
fi

target=$part
if [ "$(probe TYPE "$part")" = LVM2_member ]; then
  need lvm
  group=$(ask pvs vg_name "$part")
  [ -n "$group" ] || unchanged "$part is in no volume group"
  count=$(ask vgs lv_count "$group")
  [ "$count" = 1 ] || unchanged "the volume group $group has $count logical volumes"
  target=$(ask lvs lv_path "$group")
  [ "$(ask lvs lv_layout "$group")" = linear ] || unchanged "the logical volume of $group is not linear"
  [ -b "$target" ] || unchanged "$target is not active"
elif [ "$(lsblk -nro NAME "$part" | wc -l)" != 1 ]; then
  unchanged "another device, such as RAID or LUKS, uses $part"
fi

type=$(probe TYPE "$target")
case $type in
  ext[34]) need resize2fs ;;
  xfs)
    need xfs_growfs
    dir=$(env printf %b "$(findmnt -rfno TARGET -S "$target")")
    [ -n "$dir" ] || unchanged "the xfs file system on $target is not mounted" ;;
  *) unchanged "$target holds ${type:-no file system}, not ext4 or xfs" ;;
esac

if [ -n "$last" ]; then
  need growpart
  # No partition follows this one, so 1 means that it fills the disk.
  said=$(growpart "$disk" "$last" 2>&1) || [ $? = 1 ] || failed growpart
fi
if [ "$target" != "$part" ]; then
  # A backup of the metadata needs space on the root file system, so it comes last.
  later="backup {archive=0 backup=0}"
  said=$(lvm pvresize --config "$later" "$part" 2>&1) || failed lvm
  [ "$(ask pvs pv_pe_count "$part")" = "$(ask pvs pv_pe_alloc_count "$part")" ] ||
    said=$(lvm lvextend --config "$later" "$target" "$part" 2>&1) || failed lvm
fi
if [ "$type" = xfs ]; then
  said=$(xfs_growfs -d "$dir" 2>&1) || failed xfs_growfs
  size=$(xfs_growfs -n "$dir" | sed -En "s/^data.*bsize=([0-9]+) +blocks=([0-9]+).*/\1*\2/p")
else
  said=$(resize2fs "$target" 2>&1) || failed resize2fs
  size=$(dumpe2fs -h "$target" 2>/dev/null | sed -En "s/^Block (count|size): *//p" | paste -sd"*")
fi
[ "$target" = "$part" ] || lvm vgcfgbackup "$group" >/dev/null 2>&1
echo "grown: type=$type filesystem_bytes=$((${size:-0})) disk_bytes=$bytes"
