"""A plan repeats no run."""

from collections import Counter

import pytest

from support.commands import planned
from turboroom.optimizer.models.cluster import ClusterModel


@pytest.mark.parametrize("gap_seconds", [20, 900], ids=["hours", "days with a holdout"])
def test_no_buffers_are_judged_twice_on_the_same_run(gap_seconds, monkeypatch, tmp_path):
    judged, judge = Counter(), ClusterModel.judge

    def counting(model, run, sizing, interrupt):
        judged[run.arrivals.times_ms.tobytes(), run.window_ms, run.capacity, sizing] += 1
        return judge(model, run, sizing, interrupt)

    monkeypatch.setattr(ClusterModel, "judge", counting)
    monkeypatch.setattr("turboroom.optimizer.models.work.usable_cores", lambda: 1)
    rows = (f"{n // 4 * 4 * gap_seconds},120,{1 + n % 2},4\n" for n in range(320))
    (path := tmp_path / "pods.csv").write_text("time_s,duration_s,cpu,memory_gi\n" + "".join(rows))
    planned(path, "--autoscaler=karpenter", "--node-type=m:cpu=4,memory=16Gi", "--p90=10s")
    assert len({capacity.buffer_pod for _, _, capacity, _ in judged}) > 1
    assert max(judged.values()) == 1
