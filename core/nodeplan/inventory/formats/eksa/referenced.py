"""The objects that a `Cluster` refers to: the Nutanix datacenter and machines, and OIDC."""

import re
import ssl
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nodeplan.inventory.formats.eksa.addresses import check_excluded, check_excluded_count
from nodeplan.inventory.formats.eksa.fields import Fields, Port, Text, canonical_size, fault, rule


def _certificates(bundle: str) -> str:
    if bundle:
        try:
            # Only comments between the certificates can be other than ASCII.
            pem = bundle.encode("ascii", "replace").decode()
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
        except ssl.SSLError as error:
            raise ValueError(
                "is not a PEM certificate. Paste it whole, from -----BEGIN CERTIFICATE-----, after a `|`."
            ) from error
    return bundle


def _domain_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", name):
        raise ValueError(f"{name[:60]!r} must be lower-case letters, digits and inner hyphens.")
    return name


def _https(url: str) -> str:
    if not re.match(r"https://[^/\s]", url):
        raise ValueError("must be an https:// URL.")
    return url


class Identifier(Fields):
    type: Literal["name", "uuid"]
    name: str | None = None
    uuid: str | None = None

    @model_validator(mode="after")
    def _has_its_value(self) -> Self:
        if not getattr(self, self.type):
            raise fault(f"its type is {self.type}, so it needs the field {self.type!r}.")
        return self


class DomainWorkers(Fields):
    name: Annotated[str, rule(_domain_name)]
    worker_machine_groups: tuple[str, ...] = ()


class WorkerPlacement(Fields):
    """The part of a datacenter that decides the names of the workers' deployments."""

    failure_domains: tuple[DomainWorkers, ...] = ()

    def domains_of(self, group: str) -> list[str]:
        return [domain.name for domain in self.failure_domains if group in domain.worker_machine_groups]


class FailureDomain(DomainWorkers):
    cluster: Identifier
    subnets: tuple[Identifier, ...] = ()


class Datacenter(WorkerPlacement):
    endpoint: Text
    port: Port
    insecure: bool = False
    additional_trust_bundle: Annotated[str, rule(_certificates)] = ""
    excluded: Annotated[
        tuple[Annotated[str, rule(check_excluded)], ...],
        rule(check_excluded_count),
        Field(alias="ccmExcludeNodeIPs"),
    ] = ()
    failure_domains: tuple[FailureDomain, ...] = ()


class Category(Fields):
    key: Text
    value: Text


class User(Fields):
    name: str = ""
    ssh_authorized_keys: tuple[str, ...] = ()


def _first_has_key(users: Sequence[User]) -> Sequence[User]:
    if not users or not any(key.strip() for key in users[0].ssh_authorized_keys[:1]):
        raise ValueError("needs a first user with a key in sshAuthorizedKeys.")
    return users


class Machine(Fields):
    vcpus_per_socket: int
    vcpu_sockets: int
    memory_size: Annotated[str, rule(canonical_size)]
    system_disk_size: Annotated[str, rule(canonical_size)]
    image: Identifier
    cluster: Identifier
    subnet: Identifier
    project: Identifier | None = None
    additional_categories: tuple[Category, ...] = ()
    users: Annotated[tuple[User, ...], rule(_first_has_key)]
    os_family: str = "ubuntu"
    boot_type: Literal["legacy", "uefi", ""] = ""
    gpus: tuple[object, ...] = ()


class Claim(Fields):
    claim: str = ""
    value: str = ""


class Oidc(Fields):
    issuer_url: Annotated[str, rule(_https)]
    client_id: str = ""
    username_claim: str = ""
    username_prefix: str = ""
    groups_claim: str = ""
    groups_prefix: str = ""
    required_claims: tuple[Claim, ...] = ()

    @property
    def arguments(self) -> dict[str, str]:
        """Every API server flag that this object governs; empty where it is not set."""
        first = next(iter(self.required_claims), None)
        return {
            "oidc-issuer-url": self.issuer_url,
            "oidc-client-id": self.client_id,
            "oidc-username-claim": self.username_claim,
            "oidc-username-prefix": self.username_prefix,
            "oidc-groups-claim": self.groups_claim,
            "oidc-groups-prefix": self.groups_prefix,
            "oidc-required-claim": f"{first.claim}={first.value}" if first and first.claim else "",
        }
