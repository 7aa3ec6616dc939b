import pytest

from nodeplan.cluster.backend.errors import Expired, Forbidden
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.listing import PAGE_SIZE
from nodeplan.cluster.pods import list_pods
from nodeplan.kube.resources import PODS
from tests.support.workloads import pod_object, toleration


def daemon_pods(count):
    spec = {"owner": "DaemonSet/agent", "labels": {"app": "agent"}, "tolerations": [toleration()]}
    return [pod_object(f"p{n}", f"n{n}", affinity=[f"metadata.name=n{n}"], **spec) for n in range(count)]


async def test_pods_share_equal_parts_across_pages():
    pods = await list_pods(MockBackend(daemon_pods(PAGE_SIZE + 1)))
    assert len(pods) == PAGE_SIZE + 1
    assert len({(id(pod.constraints), id(pod.labels), id(pod.workload)) for pod in pods}) == 1


async def test_a_list_that_expires_part_way_is_started_again():
    class Expiring(MockBackend):
        expired = False

        async def list_page(self, resource, *, page_token="", **options):
            if page_token and not self.expired:
                self.expired = True
                raise Expired("too old")
            return await super().list_page(resource, page_token=page_token, **options)

    backend = Expiring(daemon_pods(PAGE_SIZE + 1))
    assert len(await list_pods(backend)) == PAGE_SIZE + 1
    assert backend.expired


@pytest.mark.parametrize("error", [Forbidden("no"), Expired("always")])
async def test_unreadable_pods_are_an_error_and_never_an_empty_list(error):
    backend = MockBackend(daemon_pods(1))
    backend.fail("list", error, resource=PODS)
    with pytest.raises(type(error)):
        await list_pods(backend)


@pytest.mark.parametrize(
    ("owner", "workload"),
    [
        ("Deployment/web", "Deployment shop/web"),
        ("ReplicaSet/by-hand", "ReplicaSet shop/by-hand"),
        ("Job/report", "Job shop/report"),
        ("", "Pod shop/one"),
    ],
)
async def test_a_pod_is_named_after_what_its_author_wrote(owner, workload):
    (pod,) = await list_pods(MockBackend([pod_object("shop/one", "a", owner=owner)]))
    assert str(pod.workload) == workload
