"""Subnet tags in EC2. boto3 is imported, and every call is made, off the event loop."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol, Self

from nodeplan.addons.subnets.tags import CurrentTags, TagChange
from nodeplan.errors import NodeplanError

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client

_MOST_FILTER_VALUES = 200
_SIGN_IN = "Run `aws configure` or `aws sso login`, or set AWS_PROFILE."
_NOT_ALLOWED = ("AccessDenied", "UnauthorizedOperation")
_BAD_CREDENTIALS = ("AuthFailure", "ExpiredToken", "InvalidClientTokenId", "RequestExpired")


class AwsError(NodeplanError):
    """A write that ends so may still have been stored."""

    title = "AWS error"


class AwsRefused(AwsError):
    """AWS answered, and changed nothing."""


class AwsForbidden(AwsRefused):
    """IAM does not allow the call."""


class TagStore(Protocol):
    """Every method raises AwsError."""

    region: str

    async def read(self, subnet_ids: Sequence[str]) -> CurrentTags: ...

    async def absent(self, subnet_ids: Sequence[str]) -> list[str]:
        """The subnets that do not exist, as far as AWS may be asked."""

    async def write(self, change: TagChange, *, dry_run: bool) -> None: ...


class Ec2:
    def __init__(self, client: "EC2Client") -> None:
        self._client = client
        self.region = client.meta.region_name

    @classmethod
    async def connect(cls) -> Self:
        """Connects with the credentials, region and endpoint that the AWS CLI would use."""
        return cls(await asyncio.to_thread(_new_client))

    async def read(self, subnet_ids: Sequence[str]) -> CurrentTags:
        return await asyncio.to_thread(self._read, subnet_ids)

    async def absent(self, subnet_ids: Sequence[str]) -> list[str]:
        try:
            return await asyncio.to_thread(self._absent, subnet_ids)
        except AwsForbidden:
            return []

    async def write(self, change: TagChange, *, dry_run: bool) -> None:
        await asyncio.to_thread(self._write, change, dry_run)

    def _read(self, subnet_ids: Sequence[str]) -> CurrentTags:
        tags: dict[str, dict[str, str]] = {subnet: {} for subnet in subnet_ids}
        paginator = self._client.get_paginator("describe_tags")
        with _translated():
            for start in range(0, len(subnet_ids), _MOST_FILTER_VALUES):
                some = subnet_ids[start : start + _MOST_FILTER_VALUES]
                for page in paginator.paginate(Filters=[{"Name": "resource-id", "Values": some}]):
                    for tag in page["Tags"]:
                        tags.setdefault(tag["ResourceId"], {})[tag["Key"]] = tag.get("Value", "")
        return tags

    def _absent(self, subnet_ids: Sequence[str]) -> list[str]:
        # Asked by SubnetIds, EC2 would refuse the whole call for one unknown id.
        found: set[str] = set()
        paginator = self._client.get_paginator("describe_subnets")
        with _translated():
            for start in range(0, len(subnet_ids), _MOST_FILTER_VALUES):
                some = subnet_ids[start : start + _MOST_FILTER_VALUES]
                for page in paginator.paginate(Filters=[{"Name": "subnet-id", "Values": some}]):
                    found.update(subnet["SubnetId"] for subnet in page["Subnets"])
        return [subnet for subnet in subnet_ids if subnet not in found]

    def _write(self, change: TagChange, dry_run: bool) -> None:
        # Given a value, EC2 deletes a tag only while it has that value.
        call = self._client.delete_tags if change.value is None else self._client.create_tags
        value = change.value or change.old or ""
        with _translated():
            call(Resources=[change.subnet_id], Tags=[{"Key": change.key, "Value": value}], DryRun=dry_run)


def _new_client() -> "EC2Client":
    try:
        import boto3
        from botocore.config import Config
    except ImportError as error:
        raise AwsError("Subnet tags need boto3. Install it: pip install 'nodeplan[aws]'") from error
    config = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
    with _translated():
        session = boto3.Session()
        if session.get_credentials() is None:
            raise AwsError(f"Subnet tags need AWS credentials. {_SIGN_IN}")
        # The AWS CLI reads AWS_REGION, but boto3 only AWS_DEFAULT_REGION.
        region = os.environ.get("AWS_REGION") or session.region_name
        if not region:
            raise AwsError("Subnet tags need an AWS region. Set AWS_REGION, or run `aws configure`.")
        try:
            return session.client("ec2", region_name=region, config=config)
        except ValueError as error:
            raise AwsError(f"AWS: {error}") from error


@contextmanager
def _translated() -> Iterator[None]:
    from botocore import exceptions

    try:
        yield
    except exceptions.ClientError as error:
        code, message = (error.response.get("Error", {}).get(name, "") for name in ("Code", "Message"))
        if code == "DryRunOperation":  # How EC2 says that it would have worked.
            return
        reply = error.response["ResponseMetadata"]
        is_certain = reply["HTTPStatusCode"] < 500 and not reply.get("RetryAttempts")
        hint = f" {_SIGN_IN}" if code in _BAD_CREDENTIALS else ""
        cause = " ".join(str(message).partition("Encoded authorization failure")[0].split())
        refused = AwsForbidden if code in _NOT_ALLOWED else AwsRefused
        raise (refused if is_certain else AwsError)(f"AWS: {code}: {cause}{hint}") from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise AwsError(f"AWS cannot be reached: {error}") from error
    except exceptions.BotoCoreError as error:
        raise AwsError(f"AWS: {' '.join(str(error).split()).rstrip('.')}. {_SIGN_IN}") from error
