"""The part of DynamoDB that the functions use. With moto's, the server is what gets measured."""

import bisect
import math
from collections import defaultdict
from collections.abc import Callable

from sandbox import AwsError, Json

PAGE_BYTES = 1024 * 1024
READ_UNIT_BYTES, WRITE_UNIT_BYTES = 4096, 1024


class Table:
    """Counts units as AWS bills them. Every read of the product's is strongly consistent."""

    def __init__(self) -> None:
        self._partitions: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        self.read_units = self.write_units = 0

    def handlers(self) -> dict[str, Callable[[Json], Json]]:
        return {
            "dynamodb:GetItem": self._get,
            "dynamodb:BatchGetItem": self._get_several,
            "dynamodb:Query": self._query,
            "dynamodb:PutItem": self._put,
            "dynamodb:DeleteItem": self._delete,
        }

    def count(self, kind: str) -> int:
        """How many records there are of a kind, such as `volume`."""
        return sum(len(items) for pk, items in self._partitions.items() if pk.endswith(f"#{kind}"))

    def _find(self, key: Json) -> Json | None:
        return self._partitions[key["pk"]["S"]].get(key["sk"]["S"])

    def _read(self, key: Json) -> Json | None:
        item = self._find(key)
        self.read_units += _units(_size(item), READ_UNIT_BYTES)
        return item

    def _get(self, params: Json) -> Json:
        item = self._read(params["Key"])
        return {"Item": item} if item else {}

    def _get_several(self, params: Json) -> Json:
        ((table, wanted),) = params["RequestItems"].items()
        return {"Responses": {table: list(filter(None, map(self._read, wanted["Keys"])))}}

    def _query(self, params: Json) -> Json:
        values = params["ExpressionAttributeValues"]
        pk, prefix = values[":pk"], values.get(":prefix", {"S": ""})["S"]
        partition = self._partitions[pk["S"]]
        keys = sorted(key for key in partition if key.startswith(prefix))
        after = params.get("ExclusiveStartKey", {"sk": {"S": ""}})
        items, size, last = [], 0, {}
        for key in keys[bisect.bisect_right(keys, after["sk"]["S"]) :]:
            items.append(item := partition[key])
            size += _size(item)
            if size >= PAGE_BYTES:
                last = {"LastEvaluatedKey": {"pk": pk, "sk": item["sk"]}}
                break
        self.read_units += _units(size, READ_UNIT_BYTES)
        return {"Items": items, **last}

    def _put(self, params: Json) -> Json:
        item = params["Item"]
        self._begin_write(params, self._find(item))
        self._partitions[item["pk"]["S"]][item["sk"]["S"]] = item
        return {}

    def _delete(self, params: Json) -> Json:
        key = params["Key"]
        self._begin_write(params, self._find(key))
        self._partitions[key["pk"]["S"]].pop(key["sk"]["S"], None)
        return {}

    def _begin_write(self, params: Json, old: Json | None) -> None:
        """The larger of the old and the new item is billed, also if the condition fails."""
        self.write_units += _units(max(_size(old), _size(params.get("Item"))), WRITE_UNIT_BYTES)
        _require(params, old)


def _size(item: Json | None) -> int:
    """The bytes of each name and value. A number takes one for two digits, and one more."""
    return sum(
        len(name) + (len(value["S"].encode()) if "S" in value else (len(value["N"]) + 1) // 2 + 1)
        for name, value in (item or {}).items()
    )


def _units(size: int, unit: int) -> int:
    return max(1, math.ceil(size / unit))


def _require(params: Json, item: Json | None) -> None:
    def holds(term: str) -> bool:
        if term == "attribute_not_exists(pk)":
            return item is None
        name, operator, placeholder = term.split()
        stored = (item or {}).get(params.get("ExpressionAttributeNames", {}).get(name, name))
        given = params["ExpressionAttributeValues"][placeholder]
        if operator == "=":
            return bool(stored == given)
        if operator == "<=":
            return stored is not None and int(stored["N"]) <= int(given["N"])
        raise NotImplementedError(term)

    if not any(map(holds, params["ConditionExpression"].split(" OR "))):
        raise AwsError("ConditionalCheckFailedException", "The conditional request failed")
