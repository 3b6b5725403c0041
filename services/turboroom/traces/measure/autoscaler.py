"""Which autoscaler the nodes had.

It goes by their marks: Karpenter's label or taints, then GKE's label for the pool, and then the
Cluster Autoscaler's taints, which show only once a node was unneeded.
"""

from collections import Counter
from collections.abc import Sequence

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.lives import Autoscaler, NodeLife


def autoscaler_of(nodes: Sequence[NodeLife]) -> pb.MeasuredAutoscaler:
    counts = Counter(node.autoscaler for node in nodes)
    for each in Autoscaler:
        if counts[each]:
            value = pb.Autoscaler.Value(f"AUTOSCALER_{each.name}")
            return pb.MeasuredAutoscaler(value=value, sample_count=counts[each])
    why = "no node has an autoscaler's label or taint" if nodes else "it lacks the pods' nodes"
    return pb.MeasuredAutoscaler(why_unknown=why)
