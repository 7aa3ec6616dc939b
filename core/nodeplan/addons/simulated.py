"""Stand-ins for Helm and AWS beside a mock cluster. They live in memory, as long as its backend does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from nodeplan.addons.helm.protocol import Installed, Wanted
from nodeplan.addons.subnets.tag_record import RecordedTag
from nodeplan.addons.subnets.tags import CurrentTags, TagChange
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.kube.kinds import dig


class SimulatedHelm:
    """Every chart is one workload that reads its values where the release says."""

    def __init__(self) -> None:
        self._releases: dict[str, Installed] = {}

    async def major_version(self) -> int:
        return 4

    async def installed(self, wanted: Wanted) -> Installed | None:
        return self._releases.get(str(wanted))

    async def render(self, wanted: Wanted, *, against_cluster: bool, is_upgrade: bool) -> bytes:
        return _workload(wanted)

    async def upgrade(self, wanted: Wanted, *, dry_run: bool, force_conflicts: bool) -> str:
        previous = self._releases.get(str(wanted))
        chart, version = wanted.release.chart.rpartition("/")[2], wanted.release.version
        revision = previous.revision + 1 if previous else 1
        latest = Installed(chart, version, "deployed", revision, dict(wanted.values), _workload(wanted))
        if not dry_run:
            self._releases[str(wanted)] = latest
        return latest.status


class SimulatedTags:
    """Every subnet exists, and starts without tags."""

    def __init__(self) -> None:
        self.region = "simulated"
        self._tags: dict[str, dict[str, str]] = {}

    async def read(self, subnet_ids: Sequence[str]) -> CurrentTags:
        return {subnet: dict(self._tags.get(subnet, {})) for subnet in subnet_ids}

    async def absent(self, subnet_ids: Sequence[str]) -> list[str]:
        return []

    async def write(self, change: TagChange, *, dry_run: bool) -> None:
        if dry_run:
            return
        if change.value is None:
            del self._tags[change.subnet_id][change.key]
        else:
            self._tags.setdefault(change.subnet_id, {})[change.key] = change.value


class SimulatedRecord:
    def __init__(self) -> None:
        self._tags: Sequence[RecordedTag] = ()

    def load(self) -> list[RecordedTag]:
        return list(self._tags)

    def save(self, tags: Sequence[RecordedTag]) -> None:
        self._tags = tags


@dataclass(frozen=True, slots=True)
class Simulation:
    helm: SimulatedHelm = field(default_factory=SimulatedHelm)
    tags: SimulatedTags = field(default_factory=SimulatedTags)
    record: SimulatedRecord = field(default_factory=SimulatedRecord)


_SIMULATIONS: WeakKeyDictionary[Backend, Simulation] = WeakKeyDictionary()


def simulation_of(backend: Backend) -> Simulation:
    return _SIMULATIONS.setdefault(backend, Simulation())


def _workload(wanted: Wanted) -> bytes:
    release, values, paths = wanted.release, wanted.values, wanted.additions
    spec = {name: dig(values, *paths.placement_path, name) for name in ("nodeSelector", "tolerations")}
    spec["affinity"] = dig(values, *(paths.affinity_path or ["affinity"]))
    spec["containers"] = [{"name": "simulated", "image": f"{release.chart}:{release.version}"}]
    annotations = dig(values, *(paths.restart_path or ["podAnnotations"]))
    template = {
        "metadata": {"annotations": annotations or {}},
        "spec": {key: spec[key] for key in spec if spec[key]},
    }
    workload = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet" if paths.affinity_path else "Deployment",
        "metadata": {"name": release.name},
        "spec": {"template": template},
    }
    return f"# Source: {release.chart} (simulated)\n{dump_yaml(workload)}".encode()
