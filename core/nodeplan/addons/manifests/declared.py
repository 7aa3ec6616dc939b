"""The order that people state in annotations: cli-utils' depends-on, Argo CD's waves and kapp's rules."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from nodeplan.addons.manifests.graph import Graph, Link, Wait
from nodeplan.addons.manifests.manifest import ObjectKey
from nodeplan.addons.manifests.readiness import has_readiness
from nodeplan.errors import InputError, Problem
from nodeplan.kube.kinds import GroupKind
from nodeplan.text import suggestion

_DEPENDS_ON = "config.kubernetes.io/depends-on"
_SYNC_WAVE = "argocd.argoproj.io/sync-wave"
_CHANGE_GROUP = "kapp.k14s.io/change-group"
_CHANGE_RULE = "kapp.k14s.io/change-rule"
_KAPP_OWN_GROUPS = "change-groups.kapp.k14s.io/"

_TARGET = re.compile(
    r"(?P<group>[^/\s]*)/(namespaces/(?P<namespace>[^/\s]+)/)?(?P<kind>[^/\s]+)/(?P<name>[^/]+)"
)
_WAVE = re.compile(r"[-+]?[0-9]{1,18}")
_RULE = re.compile(r"(upsert|delete)\s+(before|after)\s+(upserting|deleting)\s+(\S+)")
_MOST_SUGGESTIONS = 10


def link_declared(graph: Graph, nodes: Mapping[ObjectKey, int]) -> None:
    """Adds to a graph that has its other links. Raises InputError for bad values and missing targets."""
    declarations = _Declarations(graph, nodes)
    # Waves come first, since they take the firm links so far to be those to Namespaces and CRDs.
    declarations.link_waves()
    declarations.link_depends_on()
    declarations.link_change_rules()
    if declarations.problems:
        raise InputError(declarations.problems)


class _Declarations:
    def __init__(self, graph: Graph, nodes: Mapping[ObjectKey, int]) -> None:
        self.problems: list[Problem] = []
        self._graph = graph
        self._nodes = nodes

    def link_waves(self) -> None:
        waves = [0] * len(self._graph.manifests)
        for node, value in self._values(_SYNC_WAVE):
            if _WAVE.fullmatch(value):
                waves[node] = int(value)
            else:
                self._report(node, f'{_SYNC_WAVE} must be a whole number such as "-1", not {value!r}.')
        if not any(waves):
            return
        links = [(node, *entry) for node, links in enumerate(self._graph.links) for entry in links.items()]
        # As in Argo CD, a Namespace or CRD moves up to the first wave that needs it.
        for node, after, link in links:
            if link.firm:
                waves[after] = min(waves[after], waves[node])
        for node, after, link in links:
            if not link.firm and waves[after] > waves[node]:
                self._graph.drop(node, after)
        members = defaultdict(list)
        for node, wave in enumerate(waves):
            members[wave].append(node)
        for earlier, later in pairwise(sorted(members)):
            self._link_all(
                members[later], members[earlier], f"sync wave {earlier}", f"is in sync wave {later}"
            )

    def link_depends_on(self) -> None:
        by_name = {(key.group_kind.kind.lower(), key.name): key for key in self._nodes}
        for node, value in self._values(_DEPENDS_ON):
            for text in filter(None, map(str.strip, value.split(","))):
                found = _TARGET.fullmatch(text)
                if found is None:
                    self._report(
                        node,
                        f"{_DEPENDS_ON} cannot take {text!r}. Write <group>/<Kind>/<name> or "
                        "<group>/namespaces/<namespace>/<Kind>/<name>; the core group is empty.",
                    )
                    continue
                key = ObjectKey(
                    GroupKind(found["group"], found["kind"]), found["namespace"] or "", found["name"]
                )
                if key in self._nodes:
                    self._link(node, self._nodes[key], "names it in depends-on")
                else:
                    twin = by_name.get((key.group_kind.kind.lower(), key.name))
                    hint = f" Did you mean {_as_target(twin)!r}?" if twin else ""
                    self._report(
                        node, f"{_DEPENDS_ON} names {text!r}, which is not among the manifests.{hint}"
                    )

    def link_change_rules(self) -> None:
        groups: dict[str, dict[int, None]] = defaultdict(dict)
        for node, name in self._values(_CHANGE_GROUP):
            groups[name][node] = None
        rules: dict[tuple[str, str], dict[int, None]] = defaultdict(dict)
        for node, value in self._values(_CHANGE_RULE):
            rule = _RULE.fullmatch(value)
            if rule is None:
                self._report(
                    node,
                    f"{_CHANGE_RULE} cannot take {value!r}. "
                    "Write 'upsert|delete before|after upserting|deleting <group>'.",
                )
                continue
            action, side, other_action, name = rule.groups()
            if action == "delete" or other_action == "deleting":
                continue
            if name in groups:
                rules[side, name][node] = None
            elif name.startswith(_KAPP_OWN_GROUPS):
                manifest = self._graph.manifests[node]
                self._graph.warnings.append(
                    f"{manifest}: the rule on {name}, a group of kapp's own, is ignored."
                )
            else:
                # A suggestion reads every name, so thousands of them would take minutes.
                hint = suggestion(name, groups) if len(self.problems) < _MOST_SUGGESTIONS else ""
                self._report(node, f"{_CHANGE_RULE} names the group {name!r}, which has no members.{hint}")
        for (side, name), holders in rules.items():
            members = list(groups[name])
            if side == "after":
                self._link_all(list(holders), members, f"change group {name}", f"has a change rule on {name}")
            else:
                reason = f"is in {name}, which a change rule puts later"
                self._link_all(members, list(holders), f"what precedes change group {name}", reason)

    def _values(self, annotation: str) -> Iterator[tuple[int, str]]:
        """kapp repeats an annotation by adding a suffix to its key."""
        repeated = f"{annotation}." if annotation in (_CHANGE_GROUP, _CHANGE_RULE) else ()
        for node, manifest in enumerate(self._graph.manifests):
            for key, value in manifest.annotations.items():
                if value is not None and (key == annotation or key.startswith(repeated)):
                    yield node, str(value).strip()

    def _link_all(self, nodes: Sequence[int], after: Sequence[int], name: str, reason: str) -> None:
        # One object may be in the group that it follows, and follows the rest. Two such make a cycle.
        insider = min(set(nodes).intersection(after), default=None)
        if insider is not None and (rest := [node for node in after if node != insider]):
            self._link(insider, self._graph.group(f"the rest of {name}", rest), reason)
        if outsiders := [node for node in nodes if node != insider]:
            group = self._graph.group(name, after)
            for node in outsiders:
                self._link(node, group, reason)

    def _link(self, node: int, after: int, reason: str) -> None:
        manifests = self._graph.manifests
        self._graph.declared.add(node)
        can_be_unready = after >= len(manifests) or has_readiness(manifests[after].group_kind)
        self._graph.link(node, after, Link(reason, Wait.READY if can_be_unready else Wait.EXISTS, firm=True))

    def _report(self, node: int, message: str) -> None:
        manifest = self._graph.manifests[node]
        self.problems.append(Problem(manifest.location, f"{manifest}: {message}"))


def _as_target(key: ObjectKey) -> str:
    within = f"namespaces/{key.namespace}/" if key.namespace else ""
    return f"{key.group_kind.group}/{within}{key.group_kind.kind}/{key.name}"
