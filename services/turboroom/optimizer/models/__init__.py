"""The pool model and the cluster model. docs/model.md defines each."""

from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.models.cluster import ClusterModel
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.pool import PoolModel

_MODELS: dict[type[Capacity], Model] = {Pool: PoolModel(), Cluster: ClusterModel()}


def model_for(capacity: Capacity) -> Model:
    return _MODELS[type(capacity)]
