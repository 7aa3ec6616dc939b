import pytest

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.live.kubeconfig import Kubeconfig
from tests.support.certificates import Authority
from tests.support.fault_proxy import StubServer
from tests.support.kubeconfigs import QUICK, encoded, write_kubeconfig


@pytest.fixture
def authority():
    return Authority()


@pytest.fixture
def stub(authority, tmp_path):
    """Answers `{}` to whatever no rule takes."""
    with StubServer(authority.server_tls(tmp_path)) as stub:
        yield stub


@pytest.fixture
def stub_entry(stub, authority):
    return {"server": stub.server, "certificate-authority-data": encoded(authority.certificate)}


@pytest.fixture
async def connect(stub_entry, tmp_path):
    """Opens a backend on the stub, given a kubeconfig's user and any changes to its cluster."""
    opened = []

    def connect(user=None, cluster=None, settings=QUICK, **options):
        path = write_kubeconfig(tmp_path / "kubeconfig", stub_entry | (cluster or {}), user)
        opened.append(LiveBackend(Kubeconfig.load(path).connection(), settings=settings, **options))
        return opened[-1]

    yield connect
    for backend in opened:
        await backend.close()
