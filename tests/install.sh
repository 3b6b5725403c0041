#!/usr/bin/env bash
# Installs Turboroom in each supported way into a clean environment, and runs the demo from there.
# The README and the guides are run too, on the wheel.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

try() {
    echo "== pip install $1"
    "$UV" venv --quiet --clear --seed env
    env/bin/pip install --quiet "$1"
    env/bin/turboroom demo | tee demo.txt
    grep -q '^Keep [0-9]* balloon pods' demo.txt
    env/bin/turboroom optimize "$checkout/examples/history.jsonl.gz" --p99 60s | grep '^Checked: '
    test -s env/lib/python*/site-packages/turboroom/web/pages/js/simulator.js
}

# The wheel is built from the source distribution, so this checks both.
"$UV" build --quiet --out-dir dist "$checkout"
try dist/*.whl
env/bin/python "$checkout/tests/guides/runner.py"
try "$checkout"
try "git+file://$checkout"
