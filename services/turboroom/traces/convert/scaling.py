"""The scale, which may bring a file's counts within the limit on requests."""

from collections.abc import Sequence

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.runtime.errors import Invalid
from turboroom.traffic.arrivals import MAX_REQUESTS
from turboroom.traffic.messages import extend


def set_scale(parts: Sequence[pb.Traffic], scale: float | None, interrupt: Interrupt) -> None:
    """The first part is the whole. No message may count more than the limit, so such counts are
    scaled here, and their message's scale is 1."""
    total = int(np.asarray(parts[0].counts.counts, np.int64).sum())
    if total > MAX_REQUESTS and (scale is None or total * scale > MAX_REQUESTS):
        fitting = 10.0 ** np.floor(np.log10(MAX_REQUESTS / total))
        message = (
            f"the counts come to {total * (scale or 1):,.0f} requests;"
            f" the limit is {MAX_REQUESTS:,}; pass "
            f"traffic.scale {np.format_float_positional(fitting, 12)}, or choose rows with "
            "options.since, options.until or options.where"
        )
        raise Invalid("LIMIT_EXCEEDED", message, field="scale", option="scale")
    if scale is None:
        return
    for traffic in parts:
        interrupt.check()
        traffic.scale = scale
        if total > MAX_REQUESTS and scale > 0:
            so_far = np.floor(np.cumsum(np.asarray(traffic.counts.counts, np.int64)) * scale + 0.5)
            del traffic.counts.counts[:]
            extend(traffic.counts.counts, np.diff(so_far, prepend=0).astype(np.int64))
            traffic.scale = 1
