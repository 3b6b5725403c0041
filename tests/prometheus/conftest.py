import contextlib
import itertools
import shutil

import pytest

from support.kube_state_metrics import Target
from support.made_up_cluster import made_up_history
from support.prometheus import DAY, END, OUTAGE, START, backfill, scraped, serving


@pytest.fixture(scope="session", autouse=True)
def _programs():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        pytest.exit("prometheus and promtool must be on the PATH: apt-get install prometheus", 1)


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="session")
def truth():
    return made_up_history(START, END - DAY / 24, 3000)


@pytest.fixture(scope="session")
def blocks(truth, tmp_path_factory):
    """Two weeks, with one outage."""
    folder = tmp_path_factory.mktemp("two-weeks") / "blocks"
    backfill(folder, scraped(truth, Target(outages=[OUTAGE]), START, END))
    return folder


@pytest.fixture(scope="session")
def url(blocks):
    with serving(blocks) as address:
        yield f"http://{address}"


@pytest.fixture
def serve(tmp_path):
    """Starts a Prometheus that has the given lines, and returns its URL."""
    with contextlib.ExitStack() as stack:

        def start(*lines):
            backfill(tmp_path / "blocks", itertools.chain(*lines))
            return f"http://{stack.enter_context(serving(tmp_path / 'blocks'))}"

        yield start
