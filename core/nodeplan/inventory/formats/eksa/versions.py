"""The images and versions for one Kubernetes version: given directly, or from the published manifests."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, NamedTuple

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.tree import Document
from nodeplan.files.validation import validated
from nodeplan.files.yaml_reader import read_yaml
from nodeplan.inventory.formats.eksa.cluster_file import ClusterFile
from nodeplan.inventory.formats.eksa.fields import Fields, Text, field_at, problem_at, rule, text_at
from nodeplan.kube.version import parse_version
from nodeplan.text import listed

_VERSIONS_FILE = "versions.yaml"


def _kubernetes_tag(tag: str) -> str:
    try:
        parse_version(tag)
    except ValueError:
        raise ValueError(f"{tag[:60]!r} is not a tag such as v1.29.0-eks-1-29-4.") from None
    return tag


class Components(Fields):
    """Under their names in the values map."""

    kubernetes_repository: Text
    kubernetes_version: Annotated[str, rule(_kubernetes_tag)]
    coredns_repository: Text
    coredns_version: Text
    etcd_repository: Text
    etcd_image_tag: Text
    external_etcd_version: str = ""
    external_etcd_release_url: str = ""
    kube_vip_image: str = ""
    cloud_provider_image: str = ""


class Versions(NamedTuple):
    components: Components
    eksa_version: str
    location: Location


def read_versions(paths: Sequence[Path], file: ClusterFile) -> Versions:
    """Raises InputError."""
    wanted = file.spec.kubernetes_version
    documents = [document for path in paths for document in _read(path)]
    supplied = next(filter(None, (text_at(document, "eksaVersion") for document in documents)), "")
    entries = _entries(documents)
    if wanted not in entries:
        held = f"only for {listed(sorted(entries), 10)}" if entries else "nor any `versions` or `Bundles`"
        message = f"the versions input has no entry for {wanted}, {held}. Add one, or pass other --versions."
        raise InputError([problem_at(file.document, "spec.kubernetesVersion", message)])
    entry, is_bundle = entries[wanted]
    problems: list[Problem] = []
    components = validated(Components, _from_bundle(entry, documents) if is_bundle else entry, problems)
    if components is None:
        raise InputError(problems)
    if file.spec.external_etcd and not components.external_etcd_version:
        raise InputError.at(
            entry.location, "externalEtcdVersion: is required for a cluster with external etcd."
        )
    return Versions(components, supplied or file.spec.eksa_version, entry.location)


def _read(path: Path) -> list[Document]:
    problems: list[Problem] = []
    documents = read_yaml(path, problems)
    # Bundles are generated, and some repeat the key of another provider.
    if problems and not any(text_at(document, "kind") == "Bundles" for document in documents):
        raise InputError(problems)
    return documents


def versions_beside(cluster_file: Path) -> Path:
    path = cluster_file.with_name(_VERSIONS_FILE)
    if not path.exists():
        raise InputError.at(
            Location(cluster_file),
            f"rendering needs image versions. Put a {_VERSIONS_FILE} beside this file, or pass --versions to "
            "`nodeplan eksa`. It holds a `versions` table, or the Bundles and Release manifests.",
        )
    return path


def _entries(documents: Sequence[Document]) -> dict[str, tuple[Document, bool]]:
    """By Kubernetes version, and whether each is a bundle. The later wins."""
    entries = {}
    for document in documents:
        if text_at(document, "kind") == "Bundles":
            for bundle in field_at(document, "spec.versionsBundles").items():
                entries[text_at(bundle, "kubeVersion")] = (bundle, True)
        elif isinstance((table := field_at(document, "versions")).content, dict):
            entries |= {version: (table.at(version), False) for version in table.content}
    return entries


def _from_bundle(bundle: Document, documents: Sequence[Document]) -> Document:
    release = _release(bundle, documents)
    components = list(field_at(release, "status.components").items())
    assets = [asset for component in components for asset in field_at(component, "assets").items()]
    images = {text_at(asset, "name"): text_at(asset, "image.uri") for asset in assets}
    fields = {
        "kubeVipImage": text_at(bundle, "nutanix.kubeVip.uri"),
        "cloudProviderImage": text_at(bundle, "nutanix.cloudProvider.uri"),
    }
    for asset, repository, tag in (
        ("kube-apiserver-image", "kubernetesRepository", "kubernetesVersion"),
        ("coredns-image", "corednsRepository", "corednsVersion"),
        ("etcd-image", "etcdRepository", "etcdImageTag"),
    ):
        if not (uri := images.get(asset)):
            raise InputError(
                [problem_at(release, "status.components", f"no asset {asset} has an image.uri.")]
            )
        fields |= {repository: uri.rpartition("/")[0], tag: uri.rpartition(":")[2]}
    for component in components:
        if text_at(component, "name") == "etcd":
            fields |= _etcd_release(component)
    return release._replace(content=fields)


def _etcd_release(component: Document) -> dict[str, str]:
    assets = [asset for asset in field_at(component, "assets").items() if text_at(asset, "arch.0") == "amd64"]
    return {
        "externalEtcdVersion": text_at(component, "gitTag").removeprefix("v"),
        "externalEtcdReleaseUrl": next(filter(None, (text_at(asset, "archive.uri") for asset in assets)), ""),
    }


def _release(bundle: Document, documents: Sequence[Document]) -> Document:
    """The one that the bundle names: any other would render the images of another version."""
    url = text_at(bundle, "eksD.manifestUrl")
    names = {PurePosixPath(url).stem, text_at(bundle, "eksD.name")}
    for document in documents:
        if text_at(document, "kind") == "Release" and (
            text_at(document, "metadata.name") in names or document.file.stem in names
        ):
            return document
    message = f"the EKS Distro Release is missing. Download {url} and give it as a second --versions."
    raise InputError([problem_at(bundle, "eksD.manifestUrl", message)])
