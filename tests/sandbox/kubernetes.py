"""EKS clusters whose endpoint is a real Kubernetes API server.

A server starts when a test first needs it, and later tests reuse it. Each request of the product
is a call such as `kubernetes:ListNodes`, which `faults.run` and `faults.hang` can match.
"""

import contextlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from sandbox.builders import Builders
from sandbox.calls import ACCOUNT, JOBS, REGION, USER, Call, Calls, Json
from sandbox.eks_endpoint import BadToken, access_key_of, endpoint_fields
from sandbox.faults import Dropped
from sandbox.gateway import Gateway
from sandbox.kube_servers import APPLY, MERGE, ApiServer, Etcd
from sandbox.listener import Listener, Request, Response
from sandbox.programs import ROOT

GROUP, CAPACITY_GROUP = "remediator", "remediator-capacity"
NODES = "/api/v1/nodes"
PERSISTENT_VOLUMES = "/api/v1/persistentvolumes"
RBAC_FILES = sorted((ROOT / "infra/kubernetes").glob("*.yaml"))


def csi_tags(*clusters: str, namespace: str = "shop", claim: str = "data") -> dict[str, str]:
    """The tags that the EBS CSI driver writes. It names a cluster only if it is configured to."""
    return {
        "ebs.csi.aws.com/cluster": "true",
        "CSIVolumeName": f"pvc-{claim}",
        "kubernetes.io/created-for/pv/name": f"pvc-{claim}",
        "kubernetes.io/created-for/pvc/name": claim,
        "kubernetes.io/created-for/pvc/namespace": namespace,
        **{f"kubernetes.io/cluster/{cluster}": "owned" for cluster in clusters},
    }


@dataclass
class Cluster:
    name: str
    arn: str
    server: ApiServer
    #: The access entries: the Kubernetes groups of each IAM role. Any other role gets a 401.
    access: dict[str, list[str]]
    #: The product's authenticated requests, one for each page.
    requests: Calls = field(default_factory=Calls)

    def persistent_volume(
        self, volume: str, phase: str = "Bound", *, claim: str = "shop/data", in_tree: bool = False
    ) -> None:
        """Creates a PersistentVolume that names the EBS volume."""
        namespace, name = claim.split("/")
        csi = {"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": volume, "fsType": "ext4"}}
        legacy = {"awsElasticBlockStore": {"volumeID": f"aws://{REGION}a/{volume}"}}
        spec = {
            "capacity": {"storage": "8Gi"},
            "accessModes": ["ReadWriteOnce"],
            "persistentVolumeReclaimPolicy": "Retain",
            "claimRef": {"namespace": namespace, "name": name},
            **(legacy if in_tree else csi),
        }
        body = {"metadata": {"name": f"pv-{volume}"}, "spec": spec}
        created = self.server.request("POST", PERSISTENT_VOLUMES, body)
        if phase != "Pending":
            path = f"{PERSISTENT_VOLUMES}/pv-{volume}/status"
            self.server.request("PUT", path, {**created, "status": {"phase": phase}})

    def delete_persistent_volume(self, volume: str) -> None:
        self.server.request("DELETE", f"{PERSISTENT_VOLUMES}/pv-{volume}")

    def node(self, instance: str, *, ready: bool = True) -> None:
        """Creates or updates the Node of an instance, as its kubelet does."""
        name = f"node-{instance}"
        spec = {"providerID": f"aws:///{REGION}a/{instance}"}
        body = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec}
        self.server.request("PATCH", f"{NODES}/{name}?fieldManager=kubelet", body, APPLY)
        status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
        self.server.request("PATCH", f"{NODES}/{name}/status", {"status": status}, MERGE)

    def kubectl_get_pv(self) -> Json:
        """What `kubectl get pv -o json` prints."""
        items = self.server.request("GET", PERSISTENT_VOLUMES)["items"]
        items = [{"apiVersion": "v1", "kind": "PersistentVolume", **item} for item in items]
        return {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {}}


class Kubernetes:
    def __init__(self, gateway: Gateway, cleanup: contextlib.ExitStack, directory: Path) -> None:
        self._gateway, self._cleanup, self._directory = gateway, cleanup, directory
        self._etcd: Etcd | None = None
        self._servers: list[ApiServer] = []
        self._clusters: list[Cluster] = []  # of this test; each has the server at the same index
        self._webhook = Listener(self._handle)
        cleanup.callback(self._webhook.close)

    def cluster(self, name: str = "prod", account: str = ACCOUNT) -> Cluster:
        """Creates an EKS cluster in which the functions and the CLI have their ClusterRoles."""
        if len(self._clusters) == len(self._servers):
            self._start_server()
        server = self._servers[len(self._clusters)]
        region = self._gateway.region(REGION, account)
        arn = Builders(region).cluster(name)
        region.eks.cluster(name).update(endpoint_fields(server.port, server.authority))
        access = {f"remediator-{job}": [GROUP] for job in JOBS}
        access |= {"remediator-capacity": [CAPACITY_GROUP], USER.role: [GROUP, CAPACITY_GROUP]}
        self._clusters.append(Cluster(name, arn, server, access))
        return self._clusters[-1]

    def expire_continue_tokens(self) -> None:
        if self._etcd:
            self._etcd.compact()

    def reset(self) -> None:
        while self._clusters:
            server = self._clusters.pop().server
            for path in (PERSISTENT_VOLUMES, NODES):
                server.request("DELETE", path)

    def _start_server(self) -> None:
        self._etcd = self._etcd or Etcd(self._cleanup, self._directory / "etcd")
        index = len(self._servers)
        webhook_url = f"http://{self._webhook.address}/{index}"
        directory = self._directory / f"apiserver-{index}"
        server = ApiServer(self._cleanup, directory, self._etcd, webhook_url)
        for manifest in (it for file in RBAC_FILES for it in yaml.safe_load_all(file.read_text())):
            path = f"/apis/{manifest['apiVersion']}/{manifest['kind'].lower()}s"
            server.request("POST", path, manifest)
        self._servers.append(server)

    def _handle(self, request: Request) -> Response | None:
        _, index, name = request.target.partition("?")[0].split("/")
        review = json.loads(request.body)
        answer = self._authenticate if name == "authenticate" else self._observe
        try:
            review["status"] = answer(self._clusters[int(index)], review["spec"])
        except (Dropped, IndexError):  # a hang has ended, or the test has
            return None
        except Exception as crash:
            self._gateway.crashes.append(crash)
            return None
        return Response(200, json.dumps(review).encode(), {"content-type": "application/json"})

    def _authenticate(self, cluster: Cluster, spec: Json) -> Json:
        try:
            key = access_key_of(spec["token"], cluster.name, REGION, self._gateway.clock.now())
        except BadToken as problem:
            return {"authenticated": False, "error": str(problem)}
        caller = self._gateway.caller_of(key)
        if caller.role not in cluster.access:
            return {"authenticated": False}
        user = {"username": caller.arn, "uid": key, "groups": cluster.access[caller.role]}
        return {"authenticated": True, "user": user}

    def _observe(self, cluster: Cluster, spec: Json) -> Json:
        """Records a request and applies faults. It has no opinion, so RBAC decides."""
        asked, caller = spec.get("resourceAttributes", {}), self._gateway.caller_of(spec["uid"])
        # A review of the caller's own rights names no version, and is not such a request.
        if asked.get("version") != "v1":
            return {"allowed": False}
        action = asked.get("verb", "").title() + asked.get("resource", "").title()
        params, now = {"cluster": cluster.name}, self._gateway.clock.now()
        cluster.requests.append(call := Call(caller, REGION, "kubernetes", action, params, now))
        self._gateway.faults.apply(call, "before")
        return {"allowed": False}
