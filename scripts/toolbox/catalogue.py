"""Every tool, by the name that `scripts/with-tools --need` takes."""

import json
import os
import shutil
from pathlib import Path

from toolbox.sources import Conda, Debs, Npm, Venv
from toolbox.tool import Program, Tool

FAKETIME_LINK = "lib/libfaketime.so.1"


class Faketime(Conda):
    """libfaketime, which distributions keep outside the loader's path."""

    def find_on_machine(self) -> dict[str, Path]:
        for place in ("lib/*-linux-gnu", "lib64", "lib", "local/lib"):
            for library in Path("/usr").glob(f"{place}/*faketime/libfaketimeMT.so.1"):
                return {FAKETIME_LINK: library}
        return {}


class AwsProvider(Conda):
    """The provider, and a Terraform configuration that looks nowhere else for one."""

    def install(self) -> None:
        super().install()
        mirror = json.dumps(str(self.home / "plugins"), ensure_ascii=False)
        (self.home / "terraformrc").write_text(
            "disable_checkpoint = true\n"
            f"provider_installation {{\n  filesystem_mirror {{\n    path = {mirror}\n  }}\n}}\n"
        )


class ExtraProvider(Conda):
    """A provider that is added to the AWS provider's mirror."""

    def install(self) -> None:
        super().install()
        # Terraform does not follow symbolic links in a mirror.
        shutil.copytree(self.home / "plugins", AWS_PROVIDER.home / "plugins", dirs_exist_ok=True)
        (AWS_PROVIDER.home / self.name).touch()


class DiskTools(Debs):
    """Only root can attach a disk image. Elsewhere nothing is installed, and the tests say why."""

    def pins(self) -> str:
        return super().pins() if os.geteuid() == 0 and shutil.which("apt-get") else ""

    def install(self) -> None:
        self.home.mkdir(parents=True)
        if self.pins():
            super().install()


def _program(name: str, version: str, oldest: tuple[int, int]) -> Conda:
    path = f"bin/{name}"
    return Conda(
        name=name, spec=f"{name}={version}", programs=(Program(name, oldest),), links={path: path}
    )


AWS_PROVIDER = AwsProvider(
    name="aws-provider", spec="terraform-provider-aws=6.46", links={"terraformrc": "terraformrc"}
)
NODE = Conda(
    name="nodejs",
    spec="nodejs=22",
    programs=(Program("node", (20, 0)), Program("npm", (9, 0))),
    links={"bin/node": "bin/node", "bin/npm": "bin/npm"},
)

_TOOLS: list[Tool] = [
    # The sandbox extends moto's internals, so another version on PATH cannot be used.
    Venv(name="venv", requirements="python.txt", links={"lib/python": "bin/python"}),
    Venv(
        name="sam",
        requirements="sam.txt",
        programs=(Program("sam", (1, 140)),),
        links={"bin/sam": "bin/sam"},
    ),
    Venv(
        name="cargo-lambda",
        requirements="cargo-lambda.txt",
        links={"bin/cargo-lambda": "bin/cargo-lambda"},
    ),
    # An AWS emulator that runs `sam deploy`. It pins botocore, so it has its own environment.
    Venv(name="ministack", requirements="ministack.txt", links={"lib/ministack": "bin/ministack"}),
    Venv(name="c7n", requirements="c7n.txt", links={"bin/custodian": "bin/custodian"}),
    Venv(name="c7n-org", requirements="c7n-org.txt", links={"bin/c7n-org": "bin/c7n-org"}),
    Faketime(
        name="libfaketime",
        spec="libfaketime=0.9.8",
        links={FAKETIME_LINK: "lib/faketime/libfaketimeMT.so.1"},
    ),
    AWS_PROVIDER,
    # The lowest version that the Terraform modules allow, in a mirror of its own.
    AwsProvider(
        name="oldest-aws-provider",
        spec="terraform-provider-aws=6.22.1",
        links={"lib/oldest-terraformrc": "terraformrc"},
    ),
    ExtraProvider(
        name="kubernetes-provider",
        spec="terraform-provider-kubernetes=3.1",
        requires=(AWS_PROVIDER,),
        # This link breaks when the AWS provider is installed again, which empties the mirror.
        links={"lib/kubernetes-provider": str(AWS_PROVIDER.home / "kubernetes-provider")},
    ),
    # An independent IAM evaluator. It is AGPL-licensed: tests run it, and it is never shipped.
    Npm(name="iam-simulate", requires=(NODE,), links={"lib/node_modules": "node_modules"}),
    # Tests run the commands that the product prints.
    Conda(
        name="awscli",
        spec="awscli=2.36",
        programs=(Program("aws", (2, 15)),),
        links={"bin/aws": "bin/aws"},
    ),
    # Tests run the scripts that grow a file system. conda-forge lacks growpart, xfsprogs and lvm2.
    DiskTools(
        name="disk-tools",
        packages=("bubblewrap", "cloud-guest-utils", "e2fsprogs", "fdisk", "lvm2", "xfsprogs"),
        links={"lib/disk-tools": "."},
    ),
    Conda(name="powershell", spec="powershell=7.6", links={"bin/pwsh": "powershell/pwsh"}),
    _program("actionlint", "1.7.12", oldest=(1, 7)),
    # The sandbox's flags are those of these versions, so others on PATH would not do.
    Conda(
        name="kube-apiserver",
        spec="kubernetes-server=1.34.3",
        links={"bin/kube-apiserver": "bin/kube-apiserver"},
    ),
    Conda(name="kubectl", spec="kubernetes-client=1.34.3", links={"bin/kubectl": "bin/kubectl"}),
    Conda(name="etcd", spec="etcd=3.4.16", links={"bin/etcd": "bin/etcd"}),
    _program("terraform", "1.15.5", oldest=(1, 9)),
    _program("tflint", "0.62.1", oldest=(0, 55)),
    _program("syft", "1.44.0", oldest=(1, 20)),
    _program("shellcheck", "0.11.0", oldest=(0, 9)),
    _program("cargo-deny", "0.19.0", oldest=(0, 19)),
]
TOOLS = {tool.name: tool for tool in _TOOLS}
