"""The cluster model of docs/model.md, written plainly and with no thought for speed.

It runs every loop, looks at every node in each, and keeps every pod on its own. Where the scheduler
breaks a tie at random, it follows the kernel's choice, after checking that it is allowed.
"""

from support.twin.cluster_autoscaler import ClusterAutoscaler, Gke
from support.twin.karpenter import Karpenter
from turboroom.optimizer.domain.cluster import System

_TWINS = {
    System.CLUSTER_AUTOSCALER: ClusterAutoscaler,
    System.GKE: Gke,
    System.KARPENTER: Karpenter,
}


def run_twin(case, steps, choices=None):
    """With no choices, it draws its own."""
    twin = _TWINS[case.cluster.system](case, steps.rows.tolist(), choices)
    twin.run()
    return twin
