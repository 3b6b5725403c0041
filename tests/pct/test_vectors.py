"""The Go allocator's answers to random scenarios, through a real server."""

import grpc
import pytest

from support.checks import as_dict, vectors
from support.nodes import node


def answer(pct, step):
    try:
        reply = pct.call(step["rpc"], **step.get("request", {}))
    except grpc.RpcError as error:
        return {"error": error.code().name}
    if step["rpc"] != "GetStatus":
        return as_dict(reply)
    programmed = step["expect"].get("limitsMhz", {})
    return {
        "members": {str(clos.id): clos.cpus for clos in reply.clos if clos.cpus},
        "limitsMhz": {
            str(c.id): [c.min_mhz, c.max_mhz] for c in reply.clos if str(c.id) in programmed
        },
        "tfEnabled": reply.punits[0].tf_enabled,
        "cpEnabled": reply.punits[0].cp_enabled,
    }


@pytest.mark.parametrize("case", vectors("allocator"))
def test_allocator_vector(case):
    with node(case["platform"]) as pct:
        for index, step in enumerate(case["steps"]):
            found = answer(pct, step)
            compared = {key: found.get(key) for key in {*step["expect"], *({"error"} & {*found})}}
            assert compared == step["expect"], f"step {index}: {step}"
