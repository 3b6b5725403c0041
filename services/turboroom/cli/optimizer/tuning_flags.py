"""The flags that have `optimize` search the cluster's settings too."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.options import flag, flag_named
from turboroom.runtime.errors import bad_field, bad_value

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

_KNOBS = "delay", "types", "placement", "pull"
_COUNT = {"min": 0, "max": 10**15}


@dataclass(frozen=True)
class TuningFlags:
    tune: Annotated[
        bool,
        flag(
            "--tune", None, "Also search the autoscaler's settings, the node types and pre-pulling."
        ),
    ] = False
    tune_only: Annotated[
        str | None,
        flag(
            "--tune-only",
            "LIST",
            f"Tune just some of {','.join(_KNOBS)}. Placement needs GKE or your own scheduler.",
        ),
    ] = None
    max_evictions: Annotated[
        int | None,
        flag(
            "--max-evictions",
            "N",
            "With --tune: the most pods that the plan may evict over all of the traffic (default: "
            "as many as the best buffer alone does).",
            **_COUNT,
        ),
    ] = None
    max_node_starts: Annotated[
        int | None,
        flag(
            "--max-node-starts",
            "N",
            "With --tune: the most nodes that the plan may start over all of the traffic.",
            **_COUNT,
        ),
    ] = None

    def lay_over(self, request: "pb.OptimizeRequest") -> None:
        from turboroom.api.optimizer.v1.optimizer_pb2 import Knob

        if self.tune:
            request.tune.SetInParent()
        if self.tune_only is not None:
            names = self.tune_only.lower().replace(",", " ").split()
            if not names or not {*names} <= {*_KNOBS}:
                raise bad_value("--tune-only", self.tune_only, f"some of {','.join(_KNOBS)}")
            request.tune.only[:] = [Knob.Value(f"KNOB_{name.upper()}") for name in names]
        for name in "max_evictions", "max_node_starts":
            if (count := getattr(self, name)) is not None:
                if not request.HasField("tune"):
                    raise bad_field(flag_named(name), "it needs --tune")
                setattr(request.tune, name, count)
