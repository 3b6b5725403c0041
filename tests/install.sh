#!/usr/bin/env bash
# Installs Turboroom in each supported way, outside the checkout, and runs the demo from there.
# The README and the guides are run too, on the wheel.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$UV" venv --quiet --seed env

# The dependencies are the same each way, so only the first installs them.
try() {
    echo "== pip install $1"
    env/bin/pip install --quiet "$1"
    env/bin/turboroom demo | tee demo.txt
    grep -q '^Keep [0-9]* balloon pods' demo.txt
    env/bin/turboroom optimize "$checkout/examples/history.jsonl.gz" --p99 60s | grep '^Checked: '
    test -s env/lib/python*/site-packages/turboroom/web/pages/js/simulator.js
}

remove() {
    env/bin/pip uninstall --quiet --yes turboroom
    rm -rf env/lib/python*/site-packages/turboroom
}

# The wheel is built from the source distribution, so this checks both.
"$UV" build --quiet --out-dir dist "$checkout"
try dist/*.whl
env/bin/python "$checkout/tests/guides/runner.py"
remove
try "$checkout"
remove
try "git+file://$checkout"
