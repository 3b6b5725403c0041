import re

import pytest

from support.nodes import node, platform, small
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.errors import Invalid


def test_the_xeon_has_its_published_shape():
    with node("xeon-6776p") as pct:
        status = pct.status()
    assert status.emulated
    assert [(p.package_id, p.punit_id, p.cpus, p.guaranteed_hp_cpus) for p in status.punits] == [
        (0, 0, "0-31,128-159", 8),
        (0, 1, "32-63,160-191", 8),
        (1, 0, "64-95,192-223", 8),
        (1, 1, "96-127,224-255", 8),
    ]


def test_the_dgx_comes_with_its_hp_cores_at_top_turbo():
    with node("dgx-b300") as pct:
        fast = [CpuSet.parse(cpus) for cpus, mhz in pct.frequencies().items() if mhz == 4600]
    assert list(CpuSet.union(fast)) == [cpu for cpu in range(256) if cpu % 16 < 2]


def test_cores_and_punits_may_differ_from_their_neighbours():
    punits = [
        {"cores": ["0,4", "1", "5-8"], "cp_enabled": False, "clos": [{"id": 3, "max_mhz": 900}]},
        {"id": 1, "cpus": "2-3"},
    ]
    changes = {"clos": [{"id": 3, "max_mhz": 2300}], "numa_nodes": [{"id": 2, "cpus": "4,3"}]}
    with node(small(punits=punits, cp_enabled=True, **changes)) as pct:
        status, limits = pct.status(), pct.machine.state.punits[0, 1].limits
    nodes = {core.cpus: core.numa_node for core in status.cores}
    assert nodes == {"0,4": 2, "1": 0, "5-8": 0, "2": 0, "3": 2}
    assert [punit.cp_enabled for punit in status.punits] == [False, True]
    assert (status.clos[3].max_mhz, limits[3]) == (900, (0, 2300, 0))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version is '2'"),
        ({"punit": []}, "did you mean 'punits'?"),
        ({"interface": "msr"}, "interface is 'msr'"),
        ({"punits": []}, "at least one must have CPUs"),
        ({"punits": [{"cpus": "0-1"}, {"id": 1, "cpus": "1"}]}, "CPU 1 is listed twice"),
        ({"punits": [{"cpus": "0"}, {"cpus": "1"}]}, "has punit 0 twice"),
        ({"punits": [{"cpus": "0-64"}]}, "at most 64 CPUs"),
        ({"punits": [{"cpus": "0-3", "siblings": "4"}]}, "punits[0].siblings"),
        ({"punits": [{"cpus": "0", "tf_enabled": True}]}, "has no TF"),
        ({"freq_mhz": {"min": 800, "base": 2350, "turbo": 4600}}, "a multiple of 100"),
        ({"clos": [{"id": 1, "cpus": "0"}, {"id": 2, "cpus": "8"}]}, "in no other CLOS"),
        ({"clos": [{"id": 1, "weight": 16}]}, "clos[0].weight"),
        ({"punits": [{"cpus": "0", "clos": [{"id": 4}]}]}, "punits[0].clos[0].id"),
        ({"punits": [{"cpus": "0", "clos": [{"cpus": "0"}]}]}, "limits only"),
        ({"punits": [{"cpus": "0", "cores": ["1"]}]}, "not both"),
        ({"punits": [{"cores": ["0", ""]}]}, "punits[0].cores[1]"),
        ({"punits": [{"cores": ["0-8"]}]}, "1 to 8 CPUs"),
        ({"punits": [{"cores": ["0-2"]}], "interface": "mailbox"}, "1 to 2 CPUs"),
        ({"punits": [{"cores": list(map(str, range(65)))}]}, "at most 64"),
        ({"no_cp": True, "cp_enabled": True}, "no_cp: it does not go with"),
        ({"punits": [{"cpus": "0", "no_cp": True, "cp_enabled": True}]}, "no CP to switch on"),
        ({"cpufreq": {"max_perf_pct": 0}}, "cpufreq.max_perf_pct"),
        ({"cpufreq": {"scaling_max": [{"cpus": "16", "mhz": 800}]}}, "scaling_max[0].cpus"),
        ({"numa_nodes": [{"id": 1, "cpus": "16"}]}, "numa_nodes[0].cpus"),
        ({"numa_nodes": [{"cpus": "0"}, {"id": 1, "cpus": "8"}]}, "in no other entry"),
    ],
)
def test_a_bad_platform_file_names_its_fault(changes, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        platform(small(**changes))


def test_an_unknown_name_lists_the_built_in_ones():
    with pytest.raises(Invalid, match="dgx-b300, xeon-6776p"):
        platform("xeon")
