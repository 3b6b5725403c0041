"""docker-compose.yml under a real Docker engine, without Jaeger, whose image needs a network."""

import json

import pytest

from support import cluster as clusters
from support import docker
from support.checks import ROOT
from support.servers import TURBOROOM


@pytest.fixture(scope="module")
def stack():
    with clusters.cluster() as cluster, docker.engine(cluster):
        cluster.env["BASE_IMAGE"] = docker.BASE_IMAGE
        try:
            compose(cluster, "up", "--build", "--wait", "pct", "optimizer")
            yield cluster
        finally:
            compose(cluster, "down", "--volumes")


def compose(cluster, *arguments):
    return cluster.run("docker-compose", "--file", ROOT / "docker-compose.yml", *arguments)


def call(cluster, *arguments):
    return json.loads(cluster.run(*TURBOROOM, *arguments, "--json"))


def test_every_service_has_a_health_check_and_ports_on_loopback_only(stack):
    services = json.loads(compose(stack, "config", "--format", "json"))["services"]
    assert sorted(services) == ["jaeger", "optimizer", "pct"]
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}


def test_a_lease_outlasts_the_container(stack):
    server = ["--server", "127.0.0.1:50051"]
    lease = call(stack, "pct", "acquire", "--id", "job", "--class", "hp", "--cpus", "2", *server)
    compose(stack, "up", "--force-recreate", "--wait", "pct")
    status = call(stack, "pct", "status", *server)
    assert (status["emulated"], status["leases"]) == (True, [lease["lease"]])
    assert "job" in compose(stack, "exec", "-T", "pct", "turboroom", "pct", "leases")


def test_the_pages_are_served_and_show_the_node(stack):
    assert "Turboroom" in clusters.fetch(stack, "http://127.0.0.1:8080/")
    [node] = json.loads(clusters.fetch(stack, "http://127.0.0.1:8080/api/v1/nodes"))["nodes"]
    assert node["status"]["nodeName"] == "pct"


def test_the_optimizer_asks_the_node(stack):
    command = ["turboroom", "optimize", "/etc/turboroom/launch.yaml", "--server", "optimizer:50052"]
    demand = ["--pct-class", "hp", "--pct-cores", "2", "--json"]
    supply = json.loads(compose(stack, "exec", "-T", "optimizer", *command, *demand))["pct"]
    assert (supply["podsPerNode"], supply["nodeCount"]) == (8, 1)


def test_the_optimizer_answers_as_the_command_does_and_is_not_root(stack):
    command = ["optimize", ROOT / "examples/launch.yaml"]
    assert (
        call(stack, *command, "--server", "127.0.0.1:50052")["best"]
        == call(stack, *command)["best"]
    )
    assert compose(stack, "exec", "-T", "optimizer", "id", "-u") == "10001"
