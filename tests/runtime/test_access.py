"""Who may call: socket rights, mutual TLS and the read-only listener."""

import os
import stat

import grpc
import pytest
import trustme

from support.checks import ROOT, refused, slow_after
from support.commands import run
from support.nodes import Client
from support.servers import Daemon, eventually
from turboroom.api.pct.v1 import allocator_pb2 as pb

PCT = ("pct", "serve", "--emulate", "xeon-6776p")


def tls_flags(folder, name, signer, trusted):
    identity = signer.issue_cert("127.0.0.1")
    files = {
        "cert": identity.cert_chain_pems[0],
        "key": identity.private_key_pem,
        "ca": trusted.cert_pem,
    }
    for kind, blob in files.items():
        blob.write_to_path(folder / f"{name}.{kind}")
    return [word for kind in files for word in (f"--tls-{kind}", folder / f"{name}.{kind}")]


@pytest.mark.parametrize(
    ("serve", "call"),
    slow_after(
        1,
        [
            (PCT, ["pct", "active"]),
            (["optimizer", "serve"], ["simulate", ROOT / "examples/launch.yaml"]),
        ],
    ),
)
def test_mutual_tls(tmp_path, serve, call):
    ours, other = trustme.CA(), trustme.CA()
    with Daemon(*serve, *tls_flags(tmp_path, "server", ours, ours)) as daemon:
        call = [*call, "--server", daemon.address]
        assert run(*call, *tls_flags(tmp_path, "friend", ours, ours)).status == 0
        for flags in ([], tls_flags(tmp_path, "stranger", other, ours)):
            result = run(*call, *flags)
            assert (result.status, "TLS does not match" in result.err) == (1, True)
        anonymous = grpc.ssl_channel_credentials(ours.cert_pem.bytes())
        with (
            grpc.secure_channel(daemon.address, anonymous) as channel,
            pytest.raises(grpc.RpcError, match="UNAVAILABLE"),
        ):
            Client(channel).call("Active")


@pytest.mark.parametrize("serve", [PCT, ["optimizer", "serve"]])
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "0.0.0.0:0"], "needs mutual TLS (--tls-cert) or --insecure"),
        (["--tls-cert", __file__], "needs all of"),
        (["--tls-cert", __file__, "--tls-key", __file__, "--tls-ca", __file__], "not a PEM"),
        (["--socket-group", "no-such-group"], "group is 'no-such-group'"),
    ],
)
def test_a_server_that_would_be_open_or_broken_does_not_start(serve, flags, words, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    result = run(*serve, *flags)
    assert (result.status, words in result.err) == (1, True)


def test_a_group_and_a_read_only_listener(tmp_path):
    group = 54321 if os.geteuid() == 0 else os.getgid()
    flags = ("--read-only-listen", f"unix:{tmp_path}/ro", "--socket-group", group)
    config = ("--config", ROOT / "examples/node.yaml")
    with Daemon(*PCT, *config, *flags, listen=f"unix:{tmp_path}/rw") as daemon:
        eventually(lambda: sum(entry["message"] == "listening" for entry in daemon.logs()) == 2)
        for name in ("rw", "ro"):
            found = (tmp_path / name).stat()
            assert (stat.S_IMODE(found.st_mode), found.st_gid) == (0o660, group)

        with grpc.insecure_channel(f"unix:{tmp_path}/ro") as channel:
            reader = Client(channel)
            before = next(reader.stub.WatchStatus(pb.WatchStatusRequest())).status
            reading = {
                "Active",
                "FreeClassCapacity",
                "Hints",
                "GetStatus",
                "ListLeases",
                "ListGpus",
            }
            methods = pb.DESCRIPTOR.services_by_name["AllocatorService"].methods_by_name
            for method in set(methods) - reading - {"WatchStatus"}:
                with refused("PERMISSION_DENIED", "READ_ONLY", method):
                    reader.call(method)
            for method in reading:
                reader.call(method)
            assert reader.status() == before
