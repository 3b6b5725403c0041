"""The models of a cluster. docs/model.md defines each."""

from typing import Any

from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.models.cluster import AutoscalerModel
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.nodes import NodeModel
from turboroom.optimizer.models.pool import PodModel

MODELS: tuple[Model[Any], ...] = (AutoscalerModel(), NodeModel(), PodModel(NodeModel()))


def model_for(cluster: Cluster) -> Model[Any]:
    """The first that applies."""
    return next(model for model in MODELS if model.applies_to(cluster))
