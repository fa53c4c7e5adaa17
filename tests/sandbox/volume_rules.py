"""The rules of CreateVolume and ModifyVolume that the API model states only in its text."""

from sandbox.calls import AwsError, Json

LARGEST_GIB = {"standard": 1024, "gp3": 65536, "gp3a": 65536, "io2": 65536, "io2a": 65536}
DEFAULT_LARGEST_GIB = 16384
GENERAL_PURPOSE = ("gp3", "gp3a")
PROVISIONED_IOPS = ("io1", "io2", "io2a")
TYPES_THAT_TAKE = {
    "Iops": GENERAL_PURPOSE + PROVISIONED_IOPS,
    "Throughput": GENERAL_PURPOSE,
    "MultiAttachEnabled": PROVISIONED_IOPS,
}
#: The fewest and the most IOPS, and the most for each GiB.
IOPS = {"gp3": (3000, 80_000, 500), "io1": (100, 64_000, 50), "io2": (100, 256_000, 1000)}


def check_spec(params: Json, kind: str, size: int, smallest: int) -> None:
    if size < smallest:
        raise AwsError("InvalidParameterValue", "New size cannot be smaller than existing size")
    if size > (largest := LARGEST_GIB.get(kind, DEFAULT_LARGEST_GIB)):
        message = f"Volume of {size}GiB is too large; maximum is {largest}GiB."
        raise AwsError("InvalidParameterValue", message)
    for key, kinds in TYPES_THAT_TAKE.items():
        if params.get(key) and kind not in kinds:
            message = f"The parameter {key} is not supported for {kind} volumes."
            raise AwsError("InvalidParameterCombination", message)
    if params.get("KmsKeyId") and not params.get("Encrypted"):
        message = "The parameter KmsKeyId requires the parameter Encrypted to be set."
        raise AwsError("InvalidParameterDependency", message)


def settings_of(params: Json, kind: str, size: int) -> Json:
    """A new volume's performance and replication. None of it is inherited from a snapshot."""
    if kind in PROVISIONED_IOPS and not params.get("Iops"):
        message = f"The parameter iops must be specified for {kind} volumes."
        raise AwsError("InvalidParameterCombination", message)
    settings = {
        "Iops": {"gp2": min(max(100, 3 * size), 16000), "gp3": 3000, "gp3a": 3000}.get(kind),
        # EC2 can report a figure that CreateVolume does not take, as it does for gp2's IOPS.
        "Throughput": {"gp3": 125, "gp3a": 125, "io2a": 1000}.get(kind),
        "MultiAttachEnabled": False,
        "TrimOnAttach": "enabled" if kind in ("gp3a", "io2a") else "disabled",
    }
    settings |= {key: params[key] for key in settings if key in params}
    if replication := params.get("MultiAvailabilityZoneConfiguration"):
        _check_replication(replication, params["AvailabilityZone"])
        settings["MultiAvailabilityZoneConfiguration"] = replication
    return settings


def modified(volume: Json, params: Json, is_root: bool) -> Json:
    """The target of ModifyVolume. A new type gets the slowest defaults that a source describes."""
    asked = volume | params
    old, kind, size = volume["VolumeType"], asked["VolumeType"], asked["Size"]
    check_spec(params, kind, size, volume["Size"])
    is_fixed = volume["MultiAttachEnabled"] and (old == "io1" or kind != old)
    if is_fixed or (kind in ("st1", "sc1") and (is_root or size < 125)):
        raise AwsError("InvalidParameterValue", f"The volume cannot be modified to {kind}.")
    defaults = settings_of({"Iops": 3000} if kind in PROVISIONED_IOPS else {}, kind, size)
    before = volume if kind == old and kind != "gp2" else defaults
    iops, throughput = ((before | params)[key] for key in ("Iops", "Throughput"))
    if kind in IOPS:
        least, most, per_gib = IOPS[kind]
        is_too_fast = kind == "gp3" and not 125 <= throughput <= min(2000, iops / 4)
        if is_too_fast or not least <= iops <= max(least, min(most, size * per_gib)):
            raise AwsError("InvalidParameterValue", "The IOPS or the throughput is out of range.")
    return {"Size": size, "VolumeType": kind, "Iops": iops, "Throughput": throughput}


def _check_replication(replication: Json, active_zone: str) -> None:
    standbys = replication.get("StandbyAvailabilityZones", [])
    if replication.get("ConfigurationType") != "multi-az-1":
        raise AwsError("InvalidParameterValue", "The configuration type must be multi-az-1.")
    if len(standbys) != 1 or standbys[0].get("AvailabilityZone") == active_zone:
        message = "Specify exactly one standby Availability Zone, other than the volume's."
        raise AwsError("InvalidParameterValue", message)
    if len(standbys[0]) != 1:
        message = "Specify either AvailabilityZone or AvailabilityZoneId, but not both."
        raise AwsError("InvalidParameterCombination", message)
