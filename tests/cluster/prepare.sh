#!/usr/bin/env bash
# Fetches what `make test-cluster` and `make test-compose` need into DIR, once.
# Exits with 77, and the reason, on a machine that cannot run them.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
dir=$(realpath -m "$1")

cannot() { echo "$*"; exit 77; }
((EUID == 0)) || cannot "they need root"
[[ $(uname -m) == x86_64 ]] || cannot "their programs are built for x86-64"
[[ $(cat /sys/devices/system/cpu/online) == 0-* ]] || cannot "they need CPUs 0 and 1"
[[ $(stat -fc %T /sys/fs/cgroup) == tmpfs ]] || cannot "they need cgroup v1 or hybrid"
command -v apt-get >/dev/null || cannot "they need Debian's apt"
command -v micromamba >/dev/null || cannot "they need micromamba"
unshare --net --mount --pid --cgroup --fork true 2>/dev/null || cannot "they need new namespaces"

export PATH=$PATH:/usr/sbin:/sbin
# The script is its own stamp, so that a change to it fetches what is new.
if ! cmp -s "$0" "$dir/ready"; then
    apt-get update -qq
    apt-get install --yes -qq --no-install-recommends debootstrap iproute2 iptables openssl >&2
    command -v dockerd >/dev/null || apt-get install --yes -qq --no-install-recommends docker.io >&2
    "$here/one-node-cluster.sh" install "$dir" >&2
    rm -rf "$dir/clients" "$dir/debian"
    micromamba create -q -y -p "$dir/clients" -c conda-forge kubernetes-helm docker-compose \
        cni-plugins coredns >&2
    # Unpacked, since an install would start a registry on this machine's own network.
    (cd "$dir" && apt-get download -qq docker-registry >&2)
    dpkg-deb --fsys-tarfile "$dir"/docker-registry_*.deb |
        tar -C "$dir/clients/bin" --strip-components 3 -x ./usr/bin/docker-registry
    rm "$dir"/docker-registry_*.deb

    # A stand-in for the Dockerfile's base image, for machines that cannot pull one.
    # shellcheck disable=SC2016  # apt expands $(REPO_URI)
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    debootstrap --variant=minbase --include=python3-venv,python3-dev,gcc,libc6-dev \
        bookworm "$dir/debian" "$mirror" >/dev/null
    tar -C "$dir/debian" --exclude=./var/cache/apt --exclude=./var/lib/apt -cf "$dir/debian.tar" .
    rm -rf --one-file-system "$dir/debian"
    cp "$0" "$dir/ready"
fi

# The engine has no network, so the base image brings the wheels.
if ! cmp -s "$here/../../pyproject.toml" "$dir/wheels.toml"; then
    mapfile -t needs < <("$UV" run --no-project python -c '
import sys, tomllib
file = tomllib.load(sys.stdin.buffer)
print(*file["project"]["dependencies"], *file["build-system"]["requires"], sep="\n")
' <"$here/../../pyproject.toml")
    rm -rf "$dir/wheels"
    "$UV" tool run --quiet pip download --quiet --only-binary :all: --python-version 3.11 \
        --dest "$dir/wheels" "${needs[@]}" >&2
    cp "$here/../../pyproject.toml" "$dir/wheels.toml"
fi
