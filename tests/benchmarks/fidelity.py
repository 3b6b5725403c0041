"""The cluster model beside each recording. Takes folders of recordings, or finds its own."""

import sys
from pathlib import Path

from support import recordings

if __name__ == "__main__":
    print(f"Real / the model, as the median of {len(recordings.SEEDS)} seeds")
    print(f"{'':16}{'cost':>24}{'late, %':>16}{'P90, s':>16}{'P99, s':>16}")
    failures = 0
    for folder in [*map(Path, sys.argv[1:])] or recordings.folders():
        real, model = recordings.recorded(folder), recordings.modelled(folder)
        cost, *others = (f"{a:.1f} / {b:.1f}" for a, b in zip(real, model, strict=True))
        cost += f" ({model.cost / real.cost - 1:+.1%})"
        beyond = recordings.beyond_bounds(real, model)
        verdict = f"beyond the bounds: {', '.join(beyond)}" if beyond else "within the bounds"
        print(f"{folder.name:16}{cost:>24}{''.join(f'{each:>16}' for each in others)}  {verdict}")
        failures += bool(beyond)
    sys.exit(bool(failures))
