"""One `world` for each backend: the backend under test, and the hands of another writer."""

import uuid
from contextlib import ExitStack

import pytest

from nodeplan.cluster.backend.errors import Unavailable
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.kube.kinds import BUILT_IN_KINDS, GroupKind
from nodeplan.kube.resources import NODES

_BACKENDS = ["mock", pytest.param("live", marks=pytest.mark.live)]


def _resource_of(content):
    return BUILT_IN_KINDS[GroupKind.of(content["apiVersion"], content["kind"])]


class _MockWorld:
    def __init__(self):
        self.backend = MockBackend()

    async def read_only_backend(self):
        self.backend.read_only = True
        return self.backend

    def create(self, *objects):
        for content in objects:
            self.backend.put(content)

    def edit(self, resource, name, patch, namespace=""):
        self.backend.edit(resource, name, patch, namespace)

    def delete_node(self, name):
        self.backend.delete(NODES, name)

    def crash(self):
        self.backend.fail("watch", Unavailable("the connection broke"))

    def writes(self):
        return self.backend.writes


class _LiveWorld:
    def __init__(self, cluster):
        self._cluster = cluster
        self.delete_node = cluster.delete_node
        self.writes = cluster.writes
        self.backend = LiveBackend.open(cluster.kubeconfig)

    async def read_only_backend(self):
        await self.backend.close()
        self.backend = LiveBackend.open(self._cluster.kubeconfig, read_only=True)
        return self.backend

    def create(self, *objects):
        for content in objects:
            path = self._path(_resource_of(content), content["metadata"].get("namespace"))
            self._cluster.request("POST", f"{path}?fieldManager=someone-else", content)
            if content["kind"] != "Node" and "status" in content:
                self._merge(f"{path}/{content['metadata']['name']}/status", {"status": content["status"]})

    def edit(self, resource, name, patch, namespace=""):
        self._merge(f"{self._path(resource, namespace)}/{name}", patch)

    def crash(self):
        self._cluster.kill("kube-apiserver")

    def _merge(self, path, patch):
        self._cluster.request(
            "PATCH", f"{path}?fieldManager=someone-else", patch, "application/merge-patch+json"
        )

    @staticmethod
    def _path(resource, namespace):
        root = f"/{'apis' if resource.group else 'api'}/{resource.api_version}"
        return f"{root}{f'/namespaces/{namespace}' if namespace else ''}/{resource.plural}"


@pytest.fixture(scope="session")
def contract_control_plane(new_control_plane):
    """Not the shared one, since these tests leave Namespaces, budgets and a CRD behind."""
    with new_control_plane() as control_plane:
        yield control_plane


@pytest.fixture(params=_BACKENDS)
async def world(request):
    if request.param == "mock":
        world = _MockWorld()
    else:
        cluster = request.getfixturevalue("contract_control_plane")
        cluster.reset()
        world = _LiveWorld(cluster)
    yield world
    await world.backend.close()


@pytest.fixture(params=_BACKENDS)
async def forgetful_world(request):
    """Of its own, so that it may crash. The real server keeps a second of history, not five minutes."""
    with ExitStack() as stack:
        if request.param == "mock":
            world = _MockWorld()
        else:
            start = request.getfixturevalue("new_control_plane")
            flags = ["--etcd-compaction-interval=1s", "--watch-cache=false"]
            world = _LiveWorld(stack.enter_context(start(extra_flags=flags)))
        yield world
        await world.backend.close()


@pytest.fixture
def namespace(world):
    name = f"test-{uuid.uuid4().hex[:8]}"
    world.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    return name
