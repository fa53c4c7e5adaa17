"""The release archive, with the debug binaries. The tests run the manual's own commands on it."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest

import archive
import package
from infra.release import MANUAL, code_blocks, fake_binary, lay_out_release, shell, succeed
from plans import FIXTURES
from sandbox import Sandbox
from sandbox.programs import ROOT, binary

ARCHIVE = "remediator-linux-x86_64.tar.gz"
[UNPACK] = code_blocks(MANUAL, "Get a release")
[_, REMOVE_WITH_TERRAFORM] = code_blocks(MANUAL, "Removing")


@pytest.fixture(scope="module")
def dist(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A debug build may need a newer glibc than Lambda has, so that check is left out."""
    dist = tmp_path_factory.mktemp("dist")
    package.write_dist({name: binary(name) for name in (*package.FUNCTIONS, "remediator")}, dist)
    archive.write_archive(dist, "x86_64")
    return dist


def download(dist: Path, directory: Path) -> None:
    for name in (ARCHIVE, "SHA256SUMS"):
        shutil.copy(dist / name, directory)
    succeed(directory, UNPACK)


def test_scan_and_check_run_from_the_archive(sandbox: Sandbox, dist: Path, tmp_path: Path) -> None:
    download(dist, tmp_path)
    volume = sandbox.make.volume()
    assert volume in shell(tmp_path, "remediator scan").stdout
    shutil.copy(FIXTURES / "incidents.plan.json", tmp_path)
    check = shell(tmp_path, "remediator check --offline incidents.plan.json")
    assert (check.returncode, "update-will-be-rejected" in check.stdout) == (1, True)
    assert (tmp_path / "remediator/docs/deploying.md").read_text() == MANUAL.read_text()


def test_terraform_deploys_upgrades_and_removes(
    sandbox: Sandbox, dist: Path, tmp_path: Path
) -> None:
    def code_hash() -> str:
        function = sandbox.client("lambda").get_function(FunctionName="remediator-volumes")
        return str(function["Configuration"]["CodeSha256"])

    sandbox.client("dynamodb").delete_table(TableName=sandbox.table)
    terraform = sandbox.terraform()
    directory = terraform.directory
    download(dist, directory)
    terraform.write(code_blocks(MANUAL, "Deploy with Terraform", "hcl")[0])
    [deploy] = code_blocks(MANUAL, "Deploy with Terraform")
    succeed(directory, deploy, stdin="yes\n")
    assert "first-sweep-due" in shell(directory, "remediator doctor --table remediator").stdout

    before = code_hash()
    lay_out_release(tmp_path)
    download(archive.write_archive(tmp_path / "dist", "x86_64").parent, directory)
    with zipfile.ZipFile(directory / "remediator/dist/volumes.zip") as upgraded:
        assert upgraded.read("bootstrap") == fake_binary("volumes")
    succeed(directory, deploy, stdin="yes\n")
    assert code_hash() != before

    succeed(directory, REMOVE_WITH_TERRAFORM, stdin="yes\n")
    assert sandbox.client("lambda").list_functions()["Functions"] == []
    assert sandbox.client("dynamodb").list_tables()["TableNames"] == ["remediator"]


def test_unpacking_beside_a_checkout_does_not_change_it(dist: Path, tmp_path: Path) -> None:
    (tmp_path / "remediator/.git").mkdir(parents=True)
    (tmp_path / "remediator/infra").mkdir()
    (tmp_path / "remediator/infra/local.tfstate").touch()
    download(dist, tmp_path)
    assert [path.name for path in (tmp_path / "remediator/infra").iterdir()] == ["local.tfstate"]


def test_an_arm64_release_deploys_as_arm64(tmp_path: Path) -> None:
    lay_out_release(tmp_path, arch="arm64")
    changed = []
    for name in ("infra/sam/template.yaml", "infra/terraform/variables.tf"):
        lines = ((root / name).read_text().splitlines() for root in (ROOT, tmp_path))
        changed += [" ".join(new.split()) for old, new in zip(*lines, strict=True) if old != new]
    assert changed == ["Default: arm64", "AllowedValues: [arm64]", 'default = "arm64"']


def test_a_damaged_archive_is_not_unpacked(tmp_path: Path) -> None:
    lay_out_release(tmp_path / "source")
    built = archive.write_archive(tmp_path / "source/dist", "x86_64")
    shutil.copy(built.with_name("SHA256SUMS"), tmp_path)
    (tmp_path / ARCHIVE).write_bytes(built.read_bytes() + b"\0")
    assert f"{ARCHIVE}: FAILED" in shell(tmp_path, UNPACK).stdout
    assert not (tmp_path / "remediator").exists()


def test_every_link_in_a_release_leads_to_a_file(tmp_path: Path) -> None:
    lay_out_release(tmp_path)
    targets = [
        page.parent / target
        for page in tmp_path.rglob("*.md")
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    ]
    assert tmp_path / "docs/../SECURITY.md" in targets
    assert [target for target in targets if not target.exists()] == []


def test_a_release_has_only_the_templates_that_can_be_deployed(tmp_path: Path) -> None:
    lay_out_release(tmp_path)
    found = (it for it in tmp_path.rglob("*.yaml") if "\nResources:\n" in it.read_text())
    assert {it.relative_to(tmp_path).as_posix() for it in found} == {
        "infra/member/template.yaml",
        "infra/sam/template.yaml",
    }
