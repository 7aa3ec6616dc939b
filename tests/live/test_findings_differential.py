"""The findings against the real controllers. docs/findings.md has the method and the figures."""

import os
import pickle
from collections import Counter
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import pytest

from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.simulator.scenario import Loss
from tests.support.findings_trial import FIRST_FAILURE, run_batches

DRAINS = int(os.environ.get("NODEPLAN_DRAINS", "8"))
FAILURES = int(os.environ.get("NODEPLAN_FAILURES", "2"))
FIRST_SEED = int(os.environ.get("NODEPLAN_FIRST_SEED", "0"))
KEPT = os.environ.get("NODEPLAN_OBSERVATIONS")
"""A folder that keeps what was seen. A batch that is there is judged again, and not run again."""
GRAVE = ("lost", "down", "blocked")
ANNOUNCED_BY = {
    "lost": ("lost",),
    "down": GRAVE,
    "blocked": (*GRAVE, "unknown"),
    "interrupted": (*GRAVE, "interrupted"),
}


def batches_of_seeds():
    drains = iter(range(FIRST_SEED, FIRST_SEED + DRAINS))
    failures = iter(range(FIRST_FAILURE + FIRST_SEED, FIRST_FAILURE + FIRST_SEED + FAILURES))
    if DRAINS + FAILURES <= 15:
        yield (*drains, *failures)
    for seeds, size in ((drains, 25), (failures, 15)):
        while batch := tuple(islice(seeds, size)):
            yield batch


def observed(folder, tmp_path):
    files = {seeds: folder / f"{seeds[0]}-{seeds[-1]}.pickle" for seeds in batches_of_seeds()}
    missing = [seeds for seeds, file in files.items() if not file.exists()]
    for seeds, batch in run_batches(tmp_path, missing, min(len(missing), 2)) if missing else ():
        files[seeds].write_bytes(pickle.dumps(batch))
    return [pickle.loads(file.read_bytes()) for file in files.values()]


def compare(batch):
    """Yields, for each workload, how its nodes went, its name, what it suffered and its finding."""
    # Whether a pod counts as starting depends on its age.
    with patch("time.time", return_value=batch.read_at):
        whatif = WhatIf(batch.state)
        for trial in batch.trials:
            wanted = trial.wanted
            loss = Loss.FAILED if wanted.fails else Loss.DRAINED
            found = {each.workload.full_name: each for each in whatif.lose(wanted.taken, loss).findings}
            for seen in trial.seen:
                name = f"{wanted.namespace}/{seen.app.name}"
                yield loss, name, seen.harms, found.pop(name, None)
            assert not found, "findings about workloads that have nothing to do with these nodes"


def table_of(counts, loss):
    columns = (*ANNOUNCED_BY, "none of these")
    yield f"\n| Finding, nodes {loss} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}"
    for effect in (*ANNOUNCED_BY, "degraded", "unknown", "none"):
        yield f"| {effect} | {' | '.join(str(counts[loss, effect, harm]) for harm in columns)} |"


@pytest.mark.timeout(600 + 20 * (DRAINS + FAILURES))
def test_no_harm_is_unannounced_and_few_alarms_are_false(program, tmp_path):
    for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"):
        program(name)
    table, alarms, false, unannounced = Counter(), Counter(), Counter(), []
    for batch in observed(Path(KEPT or tmp_path), tmp_path):
        for loss, name, harms, finding in compare(batch):
            effect = finding.effect.value if finding else "none"
            table[loss, effect, effect if effect in harms else [*harms, "none of these"][0]] += 1
            alarms[loss] += effect in GRAVE
            if effect in GRAVE and effect not in harms:
                # In a few trials, one race that goes well would be more than 5% already.
                false[loss] += finding.is_certain or DRAINS + FAILURES >= 30
                print(f"false: {name} suffered {harms}, but {finding}")
            if any(effect not in ANNOUNCED_BY[harm] for harm in harms):
                unannounced.append(f"unannounced: {name} suffered {harms}, but {finding}")
    print(*unannounced, sep="\n")
    for loss in alarms:
        print(*table_of(table, loss), f"{false[loss]} of {alarms[loss]} grave findings were false", sep="\n")
    assert alarms.total() and not unannounced
    # Among CI's ten or so, a rate of 5% gives one false finding in many runs, and seldom two.
    assert all(false[loss] <= max(0.05 * alarms[loss], 1) for loss in alarms)
