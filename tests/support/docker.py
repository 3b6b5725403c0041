"""A real Docker engine, in a test cluster so that its firewall rules stay off the host."""

import contextlib
import json
import re

from support.checks import ROOT
from support.cluster import TOOLS, soon

BASE_IMAGE = "localhost/turboroom-base:test"
IMAGE = "localhost/turboroom:test"

_WITH_WHEELS = """
FROM localhost/debian:test
COPY . /wheels
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
"""


@contextlib.contextmanager
def engine(cluster, name="docker"):
    """Its layers outlast the cluster, so that an unchanged tree is built once.

    Engines that may run at the same time need different names.
    """
    settings = {"data-root": str(TOOLS / name), "deprecated-key-path": str(TOOLS / f"{name}.json")}
    (cluster.folder / "docker.json").write_text(json.dumps(settings))
    cluster.env |= {"DOCKER_BUILDKIT": "0", "DOCKER_HOST": "unix:///run/docker.sock"}
    end = cluster.spawn("dockerd", "dockerd", "--config-file", cluster.folder / "docker.json")
    try:
        soon(lambda: cluster.run("docker", "info", check=False).returncode == 0)
        if not cluster.run("docker", "images", "--quiet", "localhost/debian:test"):
            cluster.run("docker", "import", TOOLS / "debian.tar", "localhost/debian:test")
        flags = "--file", "-", "--tag", BASE_IMAGE
        cluster.run("docker", "build", *flags, TOOLS / "wheels", input=_WITH_WHEELS)
        yield
    finally:
        end("TERM")


def load_image(cluster):
    """Build the project's image, and hand it to the cluster's containerd."""
    archive = cluster.folder / "image.tar"
    with engine(cluster):
        flags = ["--file", ROOT / "deploy/Dockerfile", "--build-arg", f"BASE_IMAGE={BASE_IMAGE}"]
        cluster.run("docker", "build", *flags, "--tag", IMAGE, ROOT)
        cluster.run("docker", "save", "--output", archive, IMAGE)
    cluster.run("ctr", "images", "import", "--local", archive)
    archive.unlink()


def default_base_image():
    return re.search(r"ARG BASE_IMAGE=(.*)", (ROOT / "deploy/Dockerfile").read_text())[1]
