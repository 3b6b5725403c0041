import gc
import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from support import servers
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.optimizer.service.servicer import optimizer_service

# The same examples on every run. HYPOTHESIS_PROFILE=deep tries many new ones.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, max_examples=100, **_COMMON)
settings.register_profile("longer", derandomize=True, max_examples=200, **_COMMON)
settings.register_profile("deep", derandomize=False, max_examples=5000, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

# These need other programs: see the Makefile.
collect_ignore = ["browser", "clouds", "cluster", "prometheus", "sst"]

# Under nohup or in a background job these are ignored, which our child processes would inherit.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# Tests must never reach the developer's own servers or collector.
for name in list(os.environ):
    if name.startswith(("OTEL_", "TURBOROOM_")) and name != "TURBOROOM_CHECKED_BUILD":
        del os.environ[name]

# Hundreds of child processes would each compile the sources again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


def pytest_collection_finish():
    gc.freeze()  # Or each full collection of garbage goes through all the modules and tests.


@pytest.fixture(scope="session")
def optimizer():
    with servers.channel_to(optimizer_service(max_jobs=4)) as channel:
        yield OptimizerServiceStub(channel)
