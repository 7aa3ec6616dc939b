"""The simulation against the real scheduler and controllers. docs/room.md has the method and the figures."""

import os
from collections import Counter

import pytest

from nodeplan.scheduling.whatif import whatif
from nodeplan.scheduling.why import why
from tests.support.room_trial import run_trial

SEEDS = range(int(os.environ.get("NODEPLAN_SCENARIOS", "3")))


def wrong_reasons(observation):
    said = {it.pod: it.reasons for it in why(observation.state)}
    return [
        f"{pod}: the scheduler said {observation.reasons.get(pod)}, and why {said.get(pod)}"
        for pod in said.keys() | observation.reasons.keys()
        if said.get(pod) != observation.reasons.get(pod)
    ]


@pytest.mark.timeout(300 + 120 * len(SEEDS))
def test_verdicts_and_reasons_are_what_the_scheduler_does(busy_cluster):
    table, faults, explained = Counter(), [], 0
    for seed in SEEDS:
        trial = run_trial(busy_cluster, seed)
        verdict = whatif(trial.before.state, trial.drained).room.verdict
        table[verdict.value, "pending" if trial.newly_pending else "placed"] += 1
        for observation in (trial.before, trial.after):
            faults += [f"seed {seed}: {fault}" for fault in wrong_reasons(observation)]
            explained += len(observation.reasons)
        print(f"seed {seed}: {verdict}, {len(trial.newly_pending)} newly Pending", flush=True)
    print(f"{len(SEEDS)} drains: {dict(table)}; {explained} Pending pods explained", *faults, sep="\n")
    assert explained and not faults
    assert not table["fits", "pending"]
    assert table["no_room", "placed"] <= 0.05 * len(SEEDS)
    if len(SEEDS) >= 100:
        unsure = sum(count for (verdict, _), count in table.items() if verdict in ("tight", "unknown"))
        left_pending = sum(count for (_, outcome), count in table.items() if outcome == "pending")
        assert unsure <= 0.25 * len(SEEDS)
        assert 1 / 3 <= left_pending / len(SEEDS) <= 2 / 3
