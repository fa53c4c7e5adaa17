"""The cluster-access module against the RBAC files, which the end-to-end tests apply."""

import json

import yaml

from sandbox import ACCOUNT, Sandbox
from sandbox.programs import ROOT


def test_the_module_plans_the_objects_of_the_rbac_files_and_access_entries(
    sandbox: Sandbox,
) -> None:
    arns = {name: f"arn:aws:iam::{ACCOUNT}:role/{name}" for name in ("both", "capacity", "volumes")}
    inputs = {
        "cluster_name": "prod",
        "role_arns": {name: arns[name] for name in ("both", "volumes")},
        "capacity_role_arns": {name: arns[name] for name in ("both", "capacity")},
    }
    source = str(ROOT / "infra/terraform/modules/cluster-access")
    terraform = sandbox.terraform(f'provider "kubernetes" {{ host = "{sandbox.url}" }}')
    terraform.write(json.dumps({"module": {"access": {"source": source, **inputs}}}), "a.tf.json")
    terraform.run("init")
    terraform.plan()
    changes = json.loads(terraform.show().read_text())["resource_changes"]
    planned = [change["change"]["after"] for change in changes]
    entries, bindings, roles = planned[:3], planned[3:5], planned[5:]

    for file, binding, role in zip(("capacity-rbac", "rbac"), bindings, roles, strict=True):
        text = (ROOT / f"infra/kubernetes/{file}.yaml").read_text()
        role_yaml, binding_yaml = yaml.safe_load_all(text)
        assert role["metadata"][0]["name"] == role_yaml["metadata"]["name"]
        assert role_yaml["rules"] == [
            {
                "apiGroups": rule["api_groups"],
                "resources": rule["resources"],
                "verbs": rule["verbs"],
            }
            for rule in role["rule"]
        ]
        assert [binding_yaml["roleRef"], *binding_yaml["subjects"]] == [
            {"apiGroup": each["api_group"], "kind": each["kind"], "name": each["name"]}
            for each in (*binding["role_ref"], *binding["subject"])
        ]
    assert {entry["principal_arn"]: entry["kubernetes_groups"] for entry in entries} == {
        arns["both"]: ["remediator", "remediator-capacity"],
        arns["capacity"]: ["remediator-capacity"],
        arns["volumes"]: ["remediator"],
    }
