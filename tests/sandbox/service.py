"""What the services share. They keep each resource as the dictionary that the API describes."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, ParamSpec, TypeVar

from sandbox.calls import AwsError, Json

if TYPE_CHECKING:
    from sandbox.region import Region

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S", bound="Service")
Tags = Mapping[str, str]


class Service:
    """One region of a service, or of a part of one."""

    prefix: ClassVar[str]

    def __init__(self, region: "Region") -> None:
        self.region = region
        self.clock = region.clock


def api(method: Callable[[S, Json], Json]) -> Callable[[S, Json], Json]:
    """Marks a method as the handler of the action that it is named after."""
    method.__dict__["action"] = method.__name__.title().replace("_", "")
    return method


def control(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """Marks a method for tests, which is safe to call while the product runs."""

    @functools.wraps(method)
    def locked(service: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with service.clock.lock:
            service.clock.settle()
            result = method(service, *args, **kwargs)
            service.clock.settle()
            return result

    return locked


def pick(source: Json, *keys: str) -> Json:
    return {key: source[key] for key in keys if key in source}


def tag_list(tags: Tags | None) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in (tags or {}).items()]


def tags_of(resource: Json) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in resource.get("Tags", [])}


def newest_first(time: datetime, serial: int) -> str:
    """A paging key that sorts later things first."""
    return f"{10**17 - int(time.timestamp() * 1e6):017}{10**9 - serial:010}"


def filtered(filters: list[Json], paths: Mapping[str, str]) -> Callable[[Json], bool]:
    """EC2's filters as a predicate. `paths` says where each filter looks, as in `State.Name`."""
    if sum(len(each.get("Values", [])) for each in filters) > 200:
        raise AwsError("FilterLimitExceeded", "The maximum number of filter values is 200")
    paths = {"tag-key": "Tags.Key", "tag-value": "Tags.Value", **paths}
    tests = []
    for each in filters:
        name = each["Name"]
        if name not in paths and not name.startswith("tag:"):
            raise AwsError("InvalidParameterValue", f"The filter '{name}' is invalid")
        wanted = "|".join(map(_glob, each.get("Values", []))) or "(?!)"
        tests.append((name, re.compile(wanted, re.DOTALL)))

    def values(resource: Json, name: str) -> Iterable[str]:
        if name in paths:
            return _at(resource, paths[name].split("."))
        return [value for key, value in tags_of(resource).items() if key == name[4:]]

    return lambda item: all(any(map(wanted.fullmatch, values(item, n))) for n, wanted in tests)


def _glob(value: str) -> str:
    parts = re.findall(r"\\.|.", value, re.DOTALL)
    return "".join({"*": ".*", "?": "."}.get(part) or re.escape(part[-1]) for part in parts)


def _at(value: Any, path: list[str]) -> list[str]:
    if isinstance(value, list):
        return [found for item in value for found in _at(item, path)]
    if value is None:
        return []
    if path:
        return _at(value.get(path[0]), path[1:])
    return [str(value).lower() if isinstance(value, bool) else str(value)]
