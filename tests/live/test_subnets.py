"""Subnet tags against moto's server on loopback, with dummy credentials."""

import json
import sys

import boto3
import pytest
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models.subnets import SubnetBackend
from moto.server import ThreadedMotoServer

from nodeplan.addons.subnets.tag_record import has_subnet_work
from nodeplan.cluster.backend.errors import ReadOnly
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.live.connection import Cluster, Connection
from nodeplan.errors import NodeplanError
from nodeplan.plan.journal import Journal
from nodeplan.steps import PartMoved
from tests.addons.helm.inventories import applied, inventory, states
from tests.support.commands import nodeplan
from tests.support.control_plane import free_port
from tests.support.parts import plan_subnets

ELB, INTERNAL = "kubernetes.io/role/elb", "kubernetes.io/role/internal-elb"
OURS, THEIRS = "kubernetes.io/cluster/prod", "kubernetes.io/cluster/staging"


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


def backend_at(port):
    """Subnet tags ask nothing of the cluster, so none needs to be there."""
    return LiveBackend(Connection(context="test", cluster=Cluster(server=f"https://127.0.0.1:{port}")))


class Account:
    def __init__(self, folder):
        self.folder, self.journal, self.backend = folder, Journal(folder / "state"), backend_at(1)
        self.ec2 = boto3.client("ec2", region_name="eu-west-1")
        vpc = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        made = [self.ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{number}.0/24") for number in range(3)]
        self.a, self.b, self.c = (subnet["Subnet"]["SubnetId"] for subnet in made)

    def inventory(self, **fields):
        subnets = {"cluster_name": "prod", "ownership": "shared"} | fields if fields else None
        return inventory(self.folder, subnets=subnets)

    async def plan(self, **fields):
        return await plan_subnets(self.inventory(**fields), self.backend, self.journal.state_folder)

    async def sync(self, **fields):
        assert set(await states(await self.plan(**fields))) == {"applied"}

    def tag(self, subnet, tags):
        self.ec2.create_tags(Resources=[subnet], Tags=[{"Key": key, "Value": tags[key]} for key in tags])

    def tags(self, subnet):
        [found] = self.ec2.describe_subnets(SubnetIds=[subnet])["Subnets"]
        return {tag["Key"]: tag["Value"] for tag in found.get("Tags", [])}

    def record(self):
        [file] = (self.folder / "state" / "subnet-tags").iterdir()
        return file


@pytest.fixture
def aws(endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    return Account(tmp_path)


async def test_tags_are_set_beside_the_others_and_reordering_changes_nothing(aws):
    aws.tag(aws.a, {"Name": "edge", THEIRS: "shared"})
    section = await aws.plan(public=[aws.a, aws.b], private=[aws.c])
    assert await states(section) == ["applied"] * 6
    assert aws.tags(aws.a) == {"Name": "edge", THEIRS: "shared", ELB: "1", OURS: "shared"}
    assert aws.tags(aws.c) == {INTERNAL: "1", OURS: "shared"}
    assert (await aws.plan(public=[aws.b, aws.a, aws.b], private=[aws.c])).steps == ()


async def test_only_the_differences_are_shown(aws):
    aws.tag(aws.a, {ELB: "", OURS: "shared", THEIRS: "shared"})
    section = await aws.plan(public=[aws.a], ownership="owned")
    assert [str(step) for step in section.steps] == [f"[~] {aws.a}: {OURS}=owned (was shared)"]
    assert section.warnings == (f"{aws.a} is claimed as owned, but is also tagged for staging. Use shared.",)
    await applied(section)
    assert aws.tags(aws.a) == {ELB: "", OURS: "owned", THEIRS: "shared"}


async def test_a_subnet_that_leaves_loses_only_what_we_set(aws):
    aws.tag(aws.a, {"Name": "edge"})
    aws.tag(aws.b, {ELB: "1"})
    await aws.sync(public=[aws.a, aws.b, aws.c])
    aws.tag(aws.c, {OURS: "owned"})
    assert has_subnet_work(aws.inventory(), aws.journal.state_folder)
    await aws.sync()
    assert [aws.tags(subnet) for subnet in (aws.a, aws.b, aws.c)] == [
        {"Name": "edge"},
        {ELB: "1"},
        {OURS: "owned"},
    ]
    assert not has_subnet_work(aws.inventory(), aws.journal.state_folder)


async def test_the_role_tag_stays_while_another_cluster_uses_the_subnet(aws):
    await aws.sync(public=[aws.a])
    aws.tag(aws.a, {THEIRS: "shared"})
    section = await aws.plan(public=[])
    assert section.warnings == (f"{aws.a} keeps {ELB} while it is tagged for staging.",)
    await applied(section)
    assert aws.tags(aws.a) == {ELB: "1", THEIRS: "shared"}
    aws.ec2.delete_tags(Resources=[aws.a], Tags=[{"Key": THEIRS}])
    await aws.sync()
    assert aws.tags(aws.a) == {}


async def test_another_cluster_that_comes_after_the_plan_keeps_the_role_tag_too(aws):
    await aws.sync(public=[aws.a])
    section = await aws.plan()
    aws.tag(aws.a, {THEIRS: "shared"})
    assert await states(section) == ["failed", "applied"]
    assert aws.tags(aws.a) == {ELB: "1", THEIRS: "shared"}


async def test_a_tag_that_someone_sets_after_the_plan_is_theirs(aws):
    section = await aws.plan(public=[aws.a])
    aws.tag(aws.a, {ELB: "1", OURS: "owned"})
    assert await states(section) == ["applied", "failed"]
    assert not has_subnet_work(aws.inventory(), aws.journal.state_folder)
    assert aws.tags(aws.a) == {ELB: "1", OURS: "owned"}


async def test_a_new_role_or_cluster_name_replaces_the_old(aws):
    await aws.sync(public=[aws.a])
    await aws.sync(private=[aws.a], cluster_name="next")
    assert aws.tags(aws.a) == {INTERNAL: "1", "kubernetes.io/cluster/next": "shared"}


async def test_no_other_inventory_or_cluster_withdraws_our_tags(aws):
    await aws.sync(public=[aws.a])
    assert not has_subnet_work(inventory(aws.folder, cluster="other"), aws.journal.state_folder)
    assert not has_subnet_work(inventory(aws.folder, label_prefix="other.example"), aws.journal.state_folder)
    aws.backend = backend_at(2)
    for namesake in (await aws.plan(), await aws.plan(private=[aws.b])):
        assert aws.a not in [step.subject for step in namesake.steps]
        assert ["not withdrawn from here" in warning for warning in namesake.warnings] == [True]


async def test_the_wrong_region_loses_no_record(aws, monkeypatch):
    await aws.sync(public=[aws.a])
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    await applied(await aws.plan(public=[aws.a]))
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    await aws.sync()
    assert aws.tags(aws.a) == {}


async def test_a_dry_run_and_read_only_change_and_record_nothing(aws):
    section = await aws.plan(public=[aws.a])
    assert await states(section, dry_run=True) == ["checked"] * 2
    aws.backend.read_only = True
    with pytest.raises(ReadOnly):
        await applied(section)
    assert aws.tags(aws.a) == {}
    assert not aws.journal.state_folder.exists()


async def test_the_record_is_private_and_versioned(aws):
    await aws.sync(public=[aws.a])
    assert aws.record().stat().st_mode & 0o777 == 0o600
    content = json.loads(aws.record().read_text())
    where = {
        "server": "https://127.0.0.1:1",
        "region": "eu-west-1",
        "cluster_name": "prod",
        "subnet_id": aws.a,
    }
    tags = [where | {"key": ELB, "value": "1"}, where | {"key": OURS, "value": "shared"}]
    assert content == {"version": 1, "cluster": "prod", "label_prefix": "example.com", "tags": tags}
    for text, cause in (('{"version": 2}', "needs a newer nodeplan"), ("{", "is not a record")):
        aws.record().write_text(text)
        with pytest.raises(NodeplanError, match=cause):
            await aws.plan()


async def test_no_tag_is_set_unless_it_can_be_recorded(aws):
    aws.journal.state_folder.write_text("in the way")
    assert await states(await aws.plan(public=[aws.a])) == ["failed"] * 2
    assert aws.tags(aws.a) == {}


async def test_a_refused_tag_is_not_recorded_and_stops_no_other(aws):
    results = await applied(await aws.plan(public=["subnet-0bad", aws.a]))
    assert [result.state for result in results] == ["failed", "failed", "applied", "applied"]
    assert "subnet-0bad" in results[0].message
    assert "subnet-0bad" not in aws.record().read_text()


@pytest.mark.parametrize(
    ("variables", "fix"),
    [
        (
            {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None},
            "need AWS credentials. Run `aws configure`",
        ),
        ({"AWS_REGION": None}, "Set AWS_REGION"),
        ({"AWS_PROFILE": "absent"}, "(absent) could not be found"),
        (
            {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"},
            "cannot be reached",
        ),
    ],
)
async def test_what_is_missing_gets_one_line(aws, monkeypatch, variables, fix):
    for name, value in variables.items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)
    with pytest.raises(NodeplanError) as raised:
        await aws.plan(public=[aws.a])
    assert [fix in line for line in str(raised.value).splitlines()] == [True]


async def test_without_boto3_the_extra_is_named_and_an_empty_list_needs_none(aws, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert (await aws.plan(public=[])).steps == ()
    with pytest.raises(NodeplanError, match=r"pip install 'nodeplan\[aws\]'"):
        await aws.plan(public=[aws.a])


def test_the_commands_plan_apply_and_withdraw(aws, cluster):
    arguments = aws.folder, "--kubeconfig", cluster.kubeconfig, "--only", "subnets"
    aws.inventory(public=[aws.a, aws.b])
    assert nodeplan("plan", *arguments).code == 1
    assert nodeplan("apply", *arguments, "--yes", "-o", "json").json["applied"] == 4
    assert nodeplan("plan", *arguments).code == 0
    aws.inventory()
    assert nodeplan("apply", *arguments, "--yes").code == 0
    assert aws.tags(aws.a) == {}


def kinds_of_warning(section):
    return [diagnostic.type for diagnostic in section.section.diagnostics]


async def test_the_first_cluster_tag_is_warned_of_and_can_be_left_out(aws):
    aws.tag(aws.a, {ELB: "1"})
    aws.tag(aws.c, {ELB: "1", THEIRS: "shared"})
    [warning] = (await aws.plan(public=[aws.a, aws.b, aws.c])).warnings
    assert warning.startswith(aws.a) and warning.endswith("set cluster_tag: false.")
    assert kinds_of_warning(await aws.plan(public=[aws.c], cluster_tag=False)) == ["cluster_tag_needed"]
    await aws.sync(public=[aws.a, aws.b], cluster_tag=False)
    assert aws.tags(aws.a) == aws.tags(aws.b) == {ELB: "1"}


@pytest.mark.parametrize(("ownership", "warnings"), [("shared", ["role_tag_removed"]), ("owned", [])])
async def test_a_role_tag_that_others_may_use_is_not_withdrawn_in_silence(aws, ownership, warnings):
    await aws.sync(public=[aws.a], ownership=ownership)
    assert kinds_of_warning(await aws.plan()) == warnings


async def test_a_subnet_that_does_not_exist_is_named_where_that_may_be_asked(aws, monkeypatch):
    unknown = "subnet-0123456789abcdef0"
    [warning] = (await aws.plan(public=[aws.a, unknown])).warnings
    assert warning.startswith(f"{unknown} does not exist in eu-west-1.")

    def refuse(*_, **__):
        raise EC2ClientError("UnauthorizedOperation", "You are not authorized to perform this operation.")

    monkeypatch.setattr(SubnetBackend, "describe_subnets", refuse)
    section = await aws.plan(public=[aws.a, unknown])
    assert (section.warnings, len(section.steps)) == ((), 4)


async def test_a_saved_section_needs_no_record_and_is_done_the_second_time(aws):
    await aws.sync(public=[aws.a])
    section = await aws.plan(public=[aws.b])
    aws.record().unlink()
    assert await states(await section.as_saved()) == ["applied"] * 4
    assert (aws.tags(aws.a), aws.tags(aws.b)) == ({}, {ELB: "1", OURS: "shared"})
    assert (await section.as_saved()).steps == ()


async def test_a_saved_section_is_refused_for_a_changed_tag_or_another_region(aws, monkeypatch):
    section = await aws.plan(public=[aws.a])
    aws.tag(aws.a, {"Name": "edge", ELB: ""})
    assert [step.facts["key"] for step in (await section.as_saved()).steps] == [OURS]
    aws.tag(aws.a, {OURS: "owned"})
    with pytest.raises(PartMoved, match=f"{aws.a} has changed since the plan: {OURS} is 'owned'"):
        await section.as_saved()
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    with pytest.raises(PartMoved, match="planned in eu-west-1, not eu-north-1"):
        await section.as_saved()
