"""Karpenter's API on a real API server, and a stand-in for its controller.

The definitions have only the fields that the product uses. The stand-in honours limits, finalizers
and a blocked drain, and acts only when a test calls it.
"""

import contextlib
import json
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from sandbox.builders import Builders
from sandbox.calls import REGION, Json
from sandbox.kube_servers import APPLY, MERGE
from sandbox.kubernetes import NODES, Cluster

VERSION = "karpenter.sh/v1"
POOLS, CLAIMS = f"/apis/{VERSION}/nodepools", f"/apis/{VERSION}/nodeclaims"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
POOL_LABEL = "karpenter.sh/nodepool"
QUANTITY = {"x-kubernetes-int-or-string": True}
POOL_SPEC = {
    "type": "object",
    "properties": {
        "limits": {"type": "object", "additionalProperties": QUANTITY},
        "replicas": {"type": "integer"},
    },
    "x-kubernetes-validations": [
        {
            "rule": "!has(self.replicas) || !has(self.limits) || self.limits.all(k, k == 'nodes')",
            "message": "a static pool has no limit but nodes",
        }
    ],
}
TEXT = {"type": "string"}
CLAIM_STATUS = {"type": "object", "properties": {"providerID": TEXT, "nodeName": TEXT}}


def _definition(kind: str, properties: Json) -> Json:
    plural, schema = f"{kind.lower()}s", {"type": "object", "properties": properties}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.karpenter.sh"},
        "spec": {
            "group": "karpenter.sh",
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def manifest(name: str, spec: Json, labels: Json | None = None) -> Json:
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": VERSION, "kind": "NodePool", "metadata": metadata, "spec": spec}


class Karpenter:
    def __init__(self, cluster: Cluster, make: Builders, directory: Path) -> None:
        self.cluster, self._make, self._request = cluster, make, cluster.server.request
        #: How many nodes the pods of each pool need.
        self.demand: dict[str, int] = {}
        #: The instances whose pods cannot be evicted.
        self.blocked: set[str] = set()
        self._directory = directory
        definitions = (("NodePool", {"spec": POOL_SPEC}), ("NodeClaim", {"status": CLAIM_STATUS}))
        for definition in (_definition(kind, fields) for kind, fields in definitions):
            path = f"{DEFINITIONS}/{definition['metadata']['name']}?fieldManager=helm"
            self._request("PATCH", path, definition, APPLY)
        self._await(served=True)
        # The server is reused, so it may have the objects of an earlier test.
        for claim in self._claims():
            self._release(claim)
        for path in (POOLS, CLAIMS):
            self._request("DELETE", path)

    def uninstall(self) -> None:
        self._request("DELETE", f"{DEFINITIONS}/nodepools.karpenter.sh")
        self._await(served=False)

    def _await(self, *, served: bool) -> None:
        """The API server applies a change of definitions after it has answered."""
        for _ in range(600):
            answers = False
            with contextlib.suppress(RuntimeError):
                answers = all(self._request("GET", path) for path in (POOLS, CLAIMS))
            if answers == served:
                return
            time.sleep(0.1)
        raise RuntimeError("the API server did not apply the definitions")

    def kubectl(self, *arguments: str, stdin: Json | None = None) -> None:
        """As the cluster's administrator. The context has the name that the AWS CLI gives it."""
        config = self._directory / "kubeconfig"
        config.write_text(json.dumps(self.cluster.server.kubeconfig(self.cluster.arn)))
        home = f"--cache-dir={self._directory / 'cache'}"
        command = ["kubectl", f"--kubeconfig={config}", home, *arguments]
        subprocess.run(command, input=json.dumps(stdin), text=True, check=True, timeout=120)

    def add_pool(self, name: str, spec: Json, nodes: int = 1, labels: Json | None = None) -> None:
        self._request("POST", POOLS, manifest(name, spec, labels))
        self.demand[name] = nodes

    def specs(self) -> dict[str, Json]:
        return {it["metadata"]["name"]: it["spec"] for it in self._request("GET", POOLS)["items"]}

    def instances(self, pool: str | None = None) -> list[str]:
        """Those that have a claim."""
        claims = self._claims()
        return [
            _instance(it) for it in claims if pool in (None, it["metadata"]["labels"][POOL_LABEL])
        ]

    def reconcile(self) -> None:
        """Ends each deleted claim that nothing blocks, then launches what the limits allow."""
        for claim in self._claims():
            if "deletionTimestamp" not in claim["metadata"]:
                continue
            node = f"{NODES}/{claim['status']['nodeName']}"
            taint = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
            self._request("PATCH", node, {"spec": {"taints": [taint]}}, MERGE)
            if _instance(claim) not in self.blocked:
                self._make.terminate(_instance(claim))
                self._request("DELETE", node)
                self._release(claim)
        for pool, spec in self.specs().items():
            limits = spec.get("limits", {})
            if all(str(limits.get(key)) != "0" for key in ("pods", "nodes", "cpu")):
                for _ in range(self.demand.get(pool, 0) - len(self.instances(pool))):
                    self._launch(pool)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Reconciles in the background, for a command that waits for the drain."""
        stop = threading.Event()

        def run() -> None:
            while not stop.wait(0.2):
                self.reconcile()

        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _claims(self) -> list[Json]:
        return list(self._request("GET", CLAIMS)["items"])

    def _release(self, claim: Json) -> None:
        path = f"{CLAIMS}/{claim['metadata']['name']}"
        self._request("PATCH", path, {"metadata": {"finalizers": None}}, MERGE)

    def _launch(self, pool: str) -> None:
        tags = {POOL_LABEL: pool, f"kubernetes.io/cluster/{self.cluster.name}": "owned"}
        instance = self._make.instance(tags=tags)
        self.cluster.node(instance)
        metadata = {
            "name": f"{pool}-{instance}",
            "labels": {POOL_LABEL: pool},
            "finalizers": ["karpenter.sh/termination"],
        }
        status = {"providerID": f"aws:///{REGION}a/{instance}", "nodeName": f"node-{instance}"}
        claim = {"apiVersion": VERSION, "kind": "NodeClaim", "metadata": metadata, "status": status}
        self._request("POST", CLAIMS, claim)


def _instance(claim: Json) -> str:
    return str(claim["status"]["providerID"].rpartition("/")[2])
