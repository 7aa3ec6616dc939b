"""Which of a node's values a person chose, and which are something else's to keep."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from nodeplan.inventory.model import is_record_key
from nodeplan.kube.node import Field, Node
from nodeplan.kube.syntax import in_domain, is_kubernetes_key
from nodeplan.nodes.ownership import Key, Keys, UnreadableRecord, other_claims, parse_record

_ROLE = "node-role.kubernetes.io/"
CONTROL_PLANE_ROLES = frozenset({f"{_ROLE}control-plane", f"{_ROLE}controlplane", f"{_ROLE}master"})

_PROVIDERS = """
    amazonaws.com k8s.aws eksctl.io aws-node-termination-handler karpenter.sh cloud.google.com gke.io
    azure.com digitalocean.com hetzner.cloud linode.com oraclecloud.com scaleway.com ibm-cloud.io
    alibabacloud.com openstack.org
"""
_DISTRIBUTIONS = """
    x-k8s.io k3s.io rke2.io cattle.io k0sproject.io talos.dev openshift.io microk8s.io gardener.cloud
    bottlerocket.aws flatcar-linux.net
"""
_AGENTS = """
    projectcalico.org cilium.io coreos.com ovn.org antrea.io kube-router.io kube-vip.io weave.works kured.dev
    kubevirt.io openebs.io
"""
_DOMAINS = (_PROVIDERS + _DISTRIBUTIONS + _AGENTS).split()
_DEVICE_VENDORS = ("nvidia.com", "amd.com", "intel.com")
"""Their operators discover labels, whereas their taints are put there by people."""
_AUTOMATIC = re.compile(
    r"agentpool|storageprofile|storagetier|\w+ClusterAutoscaler|io\.cilium\..*|(.*\.)?csi[.-].*/.*"
    rf"|topology\.[^/]+\.[^/]+\.[^/]+/.*|{_ROLE}etcd"
)
_SET_BY_PEOPLE = re.compile(
    rf"{_ROLE}.*|(.*\.)?node-restriction\.kubernetes\.io/.*|nvidia\.com/(device-plugin|mig)\.config"
    r"|cluster-autoscaler\.kubernetes\.io/scale-down-disabled"
)

_DOUBTFUL_KEY = re.compile(
    r"token|secret|passw|credential|private|apikey|checksum|heartbeat|timestamp"
    r"|(?<![a-z])(key|pass|pwd|psk|auth|cert|hash|last|lock|lease|state|status)(?![a-z])"
)
_DOUBTFUL_VALUE = re.compile(
    r"""
      ^\s*[\[{]                                              # JSON
    | \d{4}-\d\d-\d\dT\d\d:\d\d                              # a program's clock
    | ://[^/\s]*@                                            # a URL with a login
    | (?i:(token|secret|password|key|sig)\s*[=:]|bearer\s)
    | \s-[pP]\s | --pass                                     # a command with a password
    | (?=[A-Za-z+_]*\d)[A-Za-z0-9+_]{16}                     # a token or a digest
    """,
    re.VERBOSE,
)
_LONGEST_NOTE = 200


class Origin(Enum):
    PERSON = auto()
    PROGRAM = auto()
    DOUBTFUL = auto()
    """An annotation that looks like a secret or like a program's state."""


def records_of(node: Node) -> dict[str, Keys | None]:
    """nodeplan's ownership records by label prefix; None for one that cannot be read."""
    records: dict[str, Keys | None] = {}
    for key, text in node.annotations.items():
        if is_record_key(key):
            try:
                owned = parse_record(text)
            except UnreadableRecord:
                owned = None
            # A record that claims a record would have it removed, since none can be declared.
            is_sound = not any(
                field is Field.ANNOTATION and is_record_key(name) for field, name in owned or ()
            )
            records[key.rpartition("/")[0]] = owned if is_sound else None
    return records


def sorted_values(node: Node, label_prefix: str | None) -> Iterator[tuple[Key, str, Origin]]:
    """What the record under `label_prefix` lists is always a person's: left undeclared, it would go."""
    records = records_of(node)
    ours = (records.pop(label_prefix, None) if label_prefix is not None else None) or frozenset()
    theirs = {key for owned in records.values() for key in owned or ()}
    theirs.update(key for key, _ in other_claims(node))
    for field in Field:
        for key, value in node.values(field).items():
            name = key.partition(":")[0]
            if field is Field.ANNOTATION and is_record_key(key):
                continue
            if (field, key) in ours:
                origin = Origin.PERSON
            elif (field, key) in theirs or (field, name) in theirs or _is_automatic(field, name):
                origin = Origin.PROGRAM
            elif field is Field.ANNOTATION and _is_doubtful(key, value):
                origin = Origin.DOUBTFUL
            else:
                origin = Origin.PERSON
            yield (field, key), value, origin


@lru_cache(maxsize=4096)
def _is_automatic(field: Field, key: str) -> bool:
    if key in CONTROL_PLANE_ROLES or _AUTOMATIC.fullmatch(key):
        return True
    if _SET_BY_PEOPLE.fullmatch(key):
        return False
    vendors = () if field is Field.TAINT else _DEVICE_VENDORS
    return is_kubernetes_key(key) or in_domain(key, *_DOMAINS, *vendors)


def _is_doubtful(key: str, value: str) -> bool:
    if len(value) > _LONGEST_NOTE or not value.isprintable():
        return True
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", key.rpartition("/")[2]).lower()
    return bool(_DOUBTFUL_KEY.search(words) or _DOUBTFUL_VALUE.search(value))
