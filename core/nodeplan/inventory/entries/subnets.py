"""The subnets that an inventory tags for the AWS Load Balancer Controller."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator

from nodeplan.errors import Location, Problem
from nodeplan.files.tree import Document, YamlMap, is_null
from nodeplan.files.validation import validated
from nodeplan.inventory.entries.nodes import Entry
from nodeplan.inventory.entries.releases import not_blank
from nodeplan.inventory.entries.truncation import blank_fields


class Ownership(StrEnum):
    SHARED = "shared"
    OWNED = "owned"


def _check_id(text: str) -> str:
    """EC2 tags a resource of any type by its id, so another type's must not pass."""
    if not re.fullmatch(r"subnet-[-\w]+", text, re.ASCII):
        raise ValueError(f"{text[:60]!r} is not a subnet's id, such as subnet-0a1b2c3d4e5f60718.")
    return text


def _check_cluster_name(name: str) -> str:
    if len(name) > _MOST_NAME:
        raise ValueError(
            f"cluster_name has {len(name)} characters. The most is {_MOST_NAME}, since it goes into a tag's "
            "key, of which EC2 allows 128."
        )
    return name


_MOST_NAME = 128 - len("kubernetes.io/cluster/")
_SubnetId = Annotated[str, not_blank("a subnet's id"), AfterValidator(str.strip), AfterValidator(_check_id)]


class SubnetsEntry(Entry):
    """Tags by which the AWS Load Balancer Controller finds subnets."""

    cluster_name: Annotated[
        str, not_blank("cluster_name"), AfterValidator(str.strip), AfterValidator(_check_cluster_name)
    ]
    """As EKS knows the cluster."""
    ownership: Ownership
    """shared: several clusters use the subnets. owned: this one alone does."""
    public: list[_SubnetId] = []
    """For internet-facing load balancers."""
    private: list[_SubnetId] = []
    """For internal load balancers."""
    cluster_tag: bool = True
    """false: set only the role tags, which leaves the subnets open to other clusters."""


@dataclass(frozen=True, slots=True)
class Subnets:
    cluster_name: str
    ownership: Ownership
    public: tuple[str, ...]
    """In the order listed, without repeats. So is `private`."""
    private: tuple[str, ...]
    location: Location
    cluster_tag: bool = True


def read_subnets(body: Document, problems: list[Problem]) -> Subnets | None:
    if is_null(body.content):
        return None
    entry = validated(SubnetsEntry, body, problems)
    if isinstance(body.content, YamlMap) and all(
        is_null(body.at(at).content) for at in ("public", "private")
    ):
        problems.append(Problem(body.location, "subnets needs a list under public, private or both."))
        return None
    problems += blank_fields(body, "cluster_tag")
    if entry is None:
        return None
    public, private = (tuple(dict.fromkeys(ids)) for ids in (entry.public, entry.private))
    return Subnets(entry.cluster_name, entry.ownership, public, private, body.location, entry.cluster_tag)


def subnet_warnings(subnets: Subnets, body: Document) -> Iterator[Problem]:
    if not subnets.public and not subnets.private:
        yield Problem(
            body.location, "no subnet is listed, so nothing is tagged and discovery will find no subnets."
        )
    for name, ids in (("public", subnets.public), ("private", subnets.private)):
        if len(ids) == 1:
            yield Problem(
                body.at(name).location,
                f"{name} has a single subnet; an application load balancer needs two availability zones.",
            )
    for subnet in sorted(set(subnets.public) & set(subnets.private)):
        message = f"{subnet} is both public and private, so it gets both role tags."
        yield Problem(body.at("private").location, message)
