import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from nodeplan.cluster.backend.mock import backend as mock_module
from tests.support.control_plane import ControlPlane
from tests.support.kubelets import Kubelets
from tests.support.played_mock import PlayedMock
from tests.support.programs import MissingProgram, find_program

# Before any test module is imported.
mock_module.MockBackend = PlayedMock

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    # `nohup make test &` starts with these ignored, which the commands that tests interrupt would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since live tests also wait."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    # As in the product. Walking the collected tests again and again takes much of a worker's time.
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "program" in item.fixturenames:
            item.add_marker("live")
    if not os.environ.get("NODEPLAN_CORPUS"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("corpus")])
        items[:] = [item for item in items if not item.get_closest_marker("corpus")]


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees the developer's clusters, credentials, proxies, settings or journal."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("XDG_", "AWS_", "HELM_", "KUBERNETES_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return home


@pytest.fixture(scope="session")
def program():
    """Gives a real program's path. Without it the test is skipped, which in CI is a failure."""

    def find(name):
        try:
            return find_program(name)
        except MissingProgram as missing:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))

    return find


@pytest.fixture(scope="session")
def new_control_plane(program, tmp_path_factory):
    """For tests that leave more than nodes and pods behind: `with new_control_plane() as cluster`."""
    program("etcd")
    program("kube-apiserver")
    return lambda **options: ControlPlane(tmp_path_factory.mktemp("control-plane"), **options)


@pytest.fixture(scope="session")
def shared_control_plane(new_control_plane):
    with new_control_plane() as control_plane:
        yield control_plane


@pytest.fixture
def cluster(shared_control_plane):
    """The real API server with no controllers, and nothing of an earlier test that a plan would read."""
    shared_control_plane.reset()
    shared_control_plane.empty()
    return shared_control_plane


@pytest.fixture(scope="session")
def second_control_plane(new_control_plane):
    with new_control_plane() as control_plane:
        yield control_plane


@pytest.fixture
def other_cluster(second_control_plane):
    """As `cluster`, and under the same context name, but another server."""
    second_control_plane.reset()
    second_control_plane.empty()
    return second_control_plane


@pytest.fixture(scope="session")
def scheduling_control_plane(new_control_plane, program):
    program("kube-scheduler")
    program("kube-controller-manager")
    with new_control_plane() as control_plane:
        control_plane.start_controllers()
        yield control_plane


@pytest.fixture
def busy_cluster(scheduling_control_plane):
    """An empty cluster with the real scheduler and controllers, and played kubelets in `.kubelets`."""
    scheduling_control_plane.empty()
    with Kubelets(scheduling_control_plane) as scheduling_control_plane.kubelets:
        yield scheduling_control_plane


@pytest.fixture(scope="session")
def corpus():
    """For tests marked `corpus`."""
    return Path(os.environ["NODEPLAN_CORPUS"])
