#!/usr/bin/env bash
# Unpacks Intel's intel-speed-select and the headers of Linux 6.12 or later into a folder, from the
# Debian mirror that this machine already uses. It installs nothing, and needs no root.
set -euo pipefail
mkdir -p "$1"
target=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache empty

. /etc/os-release
suite=$VERSION_CODENAME
[[ $suite == bookworm ]] && suite=bookworm-backports
options=(-o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(id -un)")
mirror=$(apt-get "${options[@]}" indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $VERSION_CODENAME" | sed -n 1p)
for each in $(printf '%s\n' "$VERSION_CODENAME" "$suite" | sort -u); do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $each main"
done >sources.list
options+=(-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/empty")

apt-get "${options[@]}" --quiet=2 --error-on=any update
apt-get "${options[@]}" --quiet=2 download "linux-cpupower/$suite" "linux-libc-dev/$suite" \
    libnl-3-200 libnl-genl-3-200
for package in ./*.deb; do
    dpkg-deb --extract "$package" "$target"
done
