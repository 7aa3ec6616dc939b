"""The simulation against the real scheduler and controllers. docs/room.md has the method and the figures."""

import os
import pickle
from collections import Counter

import pytest

from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.analysis.why import why
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.scheduling.simulator.scenario import Loss
from tests.support.room_trial import run_trials

SEEDS = range(int(os.environ.get("NODEPLAN_SCENARIOS", "3")))
CONTROL_PLANES = 1 if len(SEEDS) < 10 else 4


def wrong_reasons(observation):
    said = {it.pod: it.reasons for it in why(observation.state)}
    return [
        f"{pod}: the scheduler said {observation.reasons.get(pod)}, and why {said.get(pod)}"
        for pod in said.keys() | observation.reasons.keys()
        if said.get(pod) != observation.reasons.get(pod)
    ]


def table_of(counts):
    yield "| `room` | Every pod was placed | Pods stayed Pending |\n|---|---|---|"
    for verdict in (Verdict.FITS, Verdict.TIGHT, Verdict.NO_ROOM, Verdict.UNKNOWN):
        yield f"| `{verdict}` | {counts[verdict, 'placed']} | {counts[verdict, 'pending']} |"


@pytest.mark.timeout(300 + 120 * len(SEEDS))
def test_verdicts_and_reasons_are_what_the_scheduler_does(program, tmp_path):
    for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"):
        program(name)
    table, faults, explained = Counter(), [], 0
    for seed, trial in run_trials(tmp_path, SEEDS, CONTROL_PLANES):
        # The scheduler never does quite the same again, so this is the only way to look into a fault.
        (tmp_path / f"{seed}.pickle").write_bytes(pickle.dumps(trial))
        verdict = WhatIf(trial.before.state).lose(trial.drained, trial.loss).room.verdict
        table[verdict.value, "pending" if trial.newly_pending else "placed"] += 1
        wrong = [f"seed {seed}: {fault}" for it in (trial.before, trial.after) for fault in wrong_reasons(it)]
        if trial.loss is Loss.DRAINED and trial.said_by_drain is not verdict:
            wrong.append(f"seed {seed}: drain said {trial.said_by_drain}, and whatif {verdict}")
        faults += wrong
        explained += len(trial.before.reasons) + len(trial.after.reasons)
        print(
            f"seed {seed}: {verdict}, {len(trial.newly_pending)} newly Pending", *wrong, sep="\n", flush=True
        )
    print(*table_of(table), sep="\n")
    print(f"{table.total()} drains; why explained {explained} Pending pods, {len(faults)} of them wrongly")
    assert table.total() == len(SEEDS), "some drains could not be run"
    assert explained and not faults
    assert not table["fits", "pending"]
    assert table["no_room", "placed"] <= 0.05 * len(SEEDS)
    if len(SEEDS) >= 100:
        unsure = sum(count for (verdict, _), count in table.items() if verdict in ("tight", "unknown"))
        left_pending = sum(count for (_, outcome), count in table.items() if outcome == "pending")
        assert unsure <= 0.25 * len(SEEDS)
        assert 1 / 3 <= left_pending / len(SEEDS) <= 2 / 3
