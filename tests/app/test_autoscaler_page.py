from tests.support.autoscalers import group_status, node_pool, pool_labels, status_map
from tests.support.driving import open_app
from tests.support.sized import sized_node, sized_pod


async def test_a_nodes_page_says_why_its_autoscaler_keeps_it(tmp_path, state):
    notebook = sized_pod("ml/notebook-0", "a", owner="StatefulSet/notebook")
    notebook["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    nodes = (
        sized_node("a", pool_labels()),
        sized_node("b", {"pool": "workers"}),
        sized_node("c", pool_labels()),
    )
    objects = [*nodes, notebook, node_pool(), status_map(group_status("workers", 1, 1))]
    async with open_app(tmp_path, mock=state(objects)) as ui:
        await ui.settled()
        for said in (
            "Karpenter keeps this node for StatefulSet ml/notebook, which is marked do-not-disrupt",
            "Cluster Autoscaler keeps this node for the minimum size of node group workers",
            "Karpenter: no annotation, budget or minimum size keeps this node",
        ):
            await ui.press("enter")
            await ui.dialog(said)
            await ui.press("escape", "j")
