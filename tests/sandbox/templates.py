"""Launch templates and their versions."""

from typing import TYPE_CHECKING

from sandbox.calls import USER, AwsError, Json
from sandbox.service import Service, api, pick, tag_list
from sandbox.tags import requested_tags

if TYPE_CHECKING:
    from sandbox.region import Region

NAMES = ("LaunchTemplateId", "LaunchTemplateName")


class Templates(Service):
    prefix = "ec2"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.all: dict[str, Json] = {}

    def get(self, template_id: str) -> Json:
        return self.find({"LaunchTemplateId": template_id})

    def find(self, spec: Json) -> Json:
        """The template that `spec` names by id or by name."""
        key = NAMES[0] if NAMES[0] in spec else NAMES[1]
        for template in self.all.values():
            if template[key] == spec.get(key):
                return template
        code = f"Invalid{key}.NotFound" + ("Exception" if key == NAMES[1] else "")
        raise AwsError(code, f"The specified launch template, {spec.get(key)}, does not exist.")

    def version(self, spec: Json) -> Json:
        template, wanted = self.find(spec), spec.get("Version", "$Default")
        if wanted in ("$Default", "$Latest"):
            wanted = template[f"{wanted[1:]}VersionNumber"]
        if str(wanted) not in template["Versions"]:
            message = f"Could not find launch template version {wanted}."
            raise AwsError("InvalidLaunchTemplateId.VersionNotFound", message)
        is_default = str(wanted) == str(template["DefaultVersionNumber"])
        return {**template["Versions"][str(wanted)], "DefaultVersion": is_default}

    @api
    def create_launch_template(self, params: Json) -> Json:
        name, template_id = params["LaunchTemplateName"], self.region.new_id("lt")
        if any(each["LaunchTemplateName"] == name for each in self.all.values()):
            code = "InvalidLaunchTemplateName.AlreadyExistsException"
            raise AwsError(code, "Launch template name already in use.")
        self.all[template_id] = {
            "LaunchTemplateId": template_id,
            "LaunchTemplateName": name,
            "CreateTime": self.clock.now(),
            "CreatedBy": USER.arn,
            "DefaultVersionNumber": 1,
            "LatestVersionNumber": 0,
            "Tags": tag_list(requested_tags(params, "launch-template")),
            "Versions": {},
        }
        self.create_launch_template_version(params)
        return {"LaunchTemplate": self.all[template_id]}

    @api
    def delete_launch_template(self, params: Json) -> Json:
        return {"LaunchTemplate": self.all.pop(self.find(params)["LaunchTemplateId"])}

    @api
    def create_launch_template_version(self, params: Json) -> Json:
        template, data = self.find(params), params.get("LaunchTemplateData", {})
        if source := params.get("SourceVersion"):
            data = self.version({**params, "Version": source})["LaunchTemplateData"] | data
        number = template["LatestVersionNumber"] = template["LatestVersionNumber"] + 1
        version = template["Versions"][str(number)] = {
            **pick(template, *NAMES, "CreatedBy"),
            **pick(params, "VersionDescription"),
            "VersionNumber": number,
            "CreateTime": self.clock.now(),
            "LaunchTemplateData": data,
        }
        return {"LaunchTemplateVersion": version}

    @api
    def describe_launch_templates(self, params: Json) -> Json:
        named = [self.find({key: each}) for key in NAMES for each in params.get(f"{key}s", [])]
        paths = {"launch-template-name": "LaunchTemplateName"}
        found, token = self.region.describe(params, self.all, named, paths, 200)
        return {"LaunchTemplates": found, "NextToken": token}

    @api
    def describe_launch_template_versions(self, params: Json) -> Json:
        specs = [params] if pick(params, *NAMES) else list(self.all.values())
        versions = [
            self.version({**spec, "Version": number})
            for spec in specs
            for number in params.get("Versions") or self.find(spec)["Versions"]
        ]
        for version in versions:
            data = version["LaunchTemplateData"]
            if params.get("ResolveAlias") and "ImageId" in data:
                image_id = self.region.images.resolve(data["ImageId"])
                version["LaunchTemplateData"] = {**data, "ImageId": image_id}
        return {"LaunchTemplateVersions": versions}
