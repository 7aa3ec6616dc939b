"""Proposals against the real controllers and scheduler. docs/capacity.md has the method and the figures."""

import os
import pickle
from collections import Counter
from pathlib import Path

import pytest

from nodeplan.scheduling.capacity.proposal import Rollout
from tests.support.proposal_trial import run_batches

SEEDS = int(os.environ.get("NODEPLAN_PROPOSALS", "3"))
FIRST_SEED = int(os.environ.get("NODEPLAN_FIRST_SEED", "0"))
KEPT = os.environ.get("NODEPLAN_OBSERVATIONS")
"""A folder that keeps each trial that disagrees."""
_BATCH = 25


def compare(trial):
    """Yields what was compared, and whether it agrees."""
    for each in trial.answer.proposed:
        name, (fewest, most) = str(each.workload), each.placed_range
        placed, finished = trial.placed[name], trial.finished[name]
        if not trial.is_grown:
            yield f"placed: {'one number' if fewest == most else 'a range'}", name, fewest <= placed <= most
            if each.rollout is Rollout.MAY_STICK:
                yield f"rollout may stick, and {'finished' if finished else 'stuck'}", name, True
            elif each.rollout is not Rollout.NONE:
                yield f"rollout {each.rollout}", name, finished == (each.rollout is Rollout.FINISHES)
        elif trial.answer.growth.add and each.workload not in trial.answer.growth.beyond_help:
            yield "complete with the added nodes", name, finished


@pytest.mark.timeout(600 + 20 * SEEDS)
def test_the_scheduler_places_what_was_predicted(program, tmp_path):
    for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"):
        program(name)
    seeds = range(FIRST_SEED, FIRST_SEED + SEEDS)
    trials = list(run_batches(tmp_path, [tuple(seeds[at : at + _BATCH]) for at in range(0, SEEDS, _BATCH)]))
    compared, agreed, wrong = Counter(), Counter(), []
    for trial in trials:
        assert {str(each.workload) for each in trial.answer.proposed} == trial.placed.keys()
        for what, name, agrees in compare(trial):
            compared[what] += 1
            agreed[what] += agrees
            if not agrees:
                wrong.append(f"{name}: {what}, but {trial.placed[name]} were placed: {trial.answer.proposed}")
                if KEPT:
                    (Path(KEPT) / f"{trial.site.namespace}.pickle").write_bytes(pickle.dumps(trial))
    print("\n| Answer | Workloads | Agreed |\n|---|---|---|")
    print(*(f"| {what} | {compared[what]} | {agreed[what]} |" for what in sorted(compared)), sep="\n")
    print(sum(trial.is_grown and bool(trial.answer.growth.add) for trial in trials), "clusters got nodes")
    assert len(trials) == 2 * SEEDS
    assert not wrong, "\n".join(wrong)
