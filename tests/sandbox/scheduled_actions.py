"""Auto Scaling's scheduled actions. They run only when a test fires them."""

from typing import TYPE_CHECKING

from sandbox.autoscaling import NAME, SIZES, page_of
from sandbox.calls import Json
from sandbox.service import Service, api, control, pick

if TYPE_CHECKING:
    from sandbox.region import Region


class ScheduledActions(Service):
    prefix = "autoscaling"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self._actions: dict[tuple[str, str], Json] = {}

    @control
    def fire(self, group: str, name: str) -> None:
        """Runs an action now. One with no recurrence is then gone."""
        action = self._actions[group, name]
        self.region.autoscaling.resize(group, pick(action, *SIZES))
        if "Recurrence" not in action:
            del self._actions[group, name]

    @api
    def put_scheduled_update_group_action(self, params: Json) -> Json:
        group, name = self.region.autoscaling.get(params[NAME])[NAME], params["ScheduledActionName"]
        path = f"autoScalingGroupName/{group}:scheduledActionName/{name}"
        resource = f"scheduledUpdateGroupAction:{self.region.new_uuid()}:{path}"
        arn = self.region.arn("autoscaling", resource)
        self._actions[group, name] = {**params, "ScheduledActionARN": arn}
        return {}

    @api
    def describe_scheduled_actions(self, params: Json) -> Json:
        if NAME in params:
            self.region.autoscaling.get(params[NAME])
        actions = {
            f"{group} {name}": action
            for (group, name), action in self._actions.items()
            if params.get(NAME, group) == group
            and name in params.get("ScheduledActionNames", [name])
        }
        return page_of(self.region, params, "ScheduledUpdateGroupActions", actions)
