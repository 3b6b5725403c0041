"""The Go allocator's answers to random scenarios, through a real server."""

import grpc
import pytest

from support.checks import as_dict, vectors
from support.nodes import INTERFACES, node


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


def fits_the_mailbox(platform):
    return platform["interface"] == "tpmi" and all(punit["id"] == 0 for punit in platform["punits"])


CASES = [(case, "tpmi") for case in vectors("allocator")]
CASES += [(c, i) for c, _ in CASES if fits_the_mailbox(c["platform"]) for i in [*INTERFACES][1:]]


@pytest.mark.parametrize(("case", "interface"), CASES)
def test_allocator_vector(case, interface):
    with node(case["platform"] | INTERFACES[interface]) as pct:
        for index, step in enumerate(case["steps"]):
            found = answer(pct, step)
            compared = {key: found.get(key) for key in {*step["expect"], *({"error"} & {*found})}}
            assert compared == step["expect"], f"step {index}: {step}"
