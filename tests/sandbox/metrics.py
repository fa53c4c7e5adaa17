"""The CloudWatch metrics that EBS sends, and GetMetricData. moto has the rest of CloudWatch."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from sandbox.calls import AwsError, Json
from sandbox.service import Service, api, control

if TYPE_CHECKING:
    from sandbox.region import Region

MAX_QUERIES, MAX_POINTS = 500, 100_800
RETENTION = timedelta(days=455)
# Beyond each age, the start is rounded down to these seconds, and a period must be a multiple.
RESOLUTIONS = ((timedelta(days=63), 3600), (timedelta(days=15), 300), (timedelta(0), 60))
NAMES = ("VolumeIdleTime", "VolumeReadOps", "VolumeWriteOps")
STATISTICS = ("SampleCount", "Average", "Sum", "Minimum", "Maximum")


class Metrics(Service):
    """A volume sends metrics while it is attached to a running instance. Every value is 1."""

    prefix = "cloudwatch"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.statuses: dict[str, str] = {}  # by volume, such as `InternalError`: it gives no data
        self._uses: dict[str, list[tuple[datetime, datetime]]] = defaultdict(list)

    @control
    def add_use(self, volume_id: str, start: datetime, end: datetime) -> None:
        self._uses[volume_id].append((start, end))

    def end_use(self, attachment: Json) -> None:
        """Called as an attachment ends."""
        self._uses[attachment["VolumeId"]] += self._open_use(attachment)

    def _open_use(self, attachment: Json) -> list[tuple[datetime, datetime]]:
        instance = self.region.ec2.instances.get(attachment.get("InstanceId", ""))
        is_running = instance and instance["State"]["Name"] in ("running", "shutting-down")
        return [(attachment["AttachTime"], self.clock.now())] if is_running else []

    def _periods(self, metric: Json, start: int, end: int, period: int) -> list[int]:
        """The starts of the periods that have a data point, oldest first."""
        match metric:
            case {
                "Namespace": "AWS/EBS",
                "MetricName": name,
                "Dimensions": [{"Name": "VolumeId", "Value": volume_id}],
            } if name in NAMES:
                volume = self.region.ebs.volumes.get(volume_id, {})
            case _:
                return []
        if name == "VolumeIdleTime" and volume.get("MultiAttachEnabled"):
            return []
        current = [use for each in volume.get("Attachments", []) for use in self._open_use(each)]
        oldest, found = max(start, int((self.clock.now() - RETENTION).timestamp())), set[int]()
        for began, ended in (*self._uses[volume_id], *current):
            first, last = max(oldest, int(began.timestamp())), min(end - 1, int(ended.timestamp()))
            if first <= last:
                found.update(range(first - (first - start) % period, last + 1, period))
        return sorted(found)

    @api
    def get_metric_data(self, params: Json) -> Json:
        """A page is limited by the points that its queries could have, however few they have."""
        queries = params["MetricDataQueries"]
        start, end = int(params["StartTime"].timestamp()), int(params["EndTime"].timestamp())
        _check(queries, start, end)
        age = self.clock.now() - params["StartTime"]
        resolution = next((seconds for older, seconds in RESOLUTIONS if age > older), 60)
        start -= start % resolution
        room = min(params.get("MaxDatapoints", MAX_POINTS), MAX_POINTS)
        first, done = map(int, params.get("NextToken", "0 0").split())
        results = []
        for index, query in list(enumerate(queries))[first:]:
            stat = query["MetricStat"]
            period, metric = stat["Period"], stat["Metric"]
            slots = range(start, end, period)
            slots = slots if params.get("ScanBy") == "TimestampAscending" else slots[::-1]
            taken, is_cut = slots[done : done + room], done + room < len(slots)
            found = [] if period % resolution else self._periods(metric, start, end, period)
            times = sorted((each for each in found if each in taken), reverse=slots.step < 0)
            status = self.statuses.get(metric.get("Dimensions", [{}])[0].get("Value", ""))
            times = [] if status else times
            results.append(
                {
                    "Id": query["Id"],
                    "Timestamps": [datetime.fromtimestamp(each, UTC) for each in times],
                    "Values": [1.0] * len(times),
                    "StatusCode": status or ("PartialData" if is_cut else "Complete"),
                }
            )
            if is_cut:
                return {"MetricDataResults": results, "NextToken": f"{index} {done + room}"}
            room, done = room - len(taken), 0
        return {"MetricDataResults": results}


def _check(queries: list[Json], start: int, end: int) -> None:
    ids, stats = [each["Id"] for each in queries], [each["MetricStat"] for each in queries]
    problems = {
        "MetricDataQueries must have from 1 to 500 members": not 0 < len(ids) <= MAX_QUERIES,
        "The ids must be unique": len(set(ids)) < len(ids),
        "An id must match ^[a-z][a-zA-Z0-9_]*$": not all(
            re.fullmatch(r"[a-z][a-zA-Z0-9_]*", each) for each in ids
        ),
        "StartTime must be less than EndTime": start >= end,
        "A period must be a multiple of 60": any(
            each["Period"] <= 0 or each["Period"] % 60 for each in stats
        ),
        "The statistic is not valid": any(each["Stat"] not in STATISTICS for each in stats),
    }
    for message, is_present in problems.items():
        if is_present:
            raise AwsError("ValidationError", message)
