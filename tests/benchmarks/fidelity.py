"""The cluster model beside each recording. Takes folders of recordings, or finds its own."""

import sys
from pathlib import Path

from support import recordings

if __name__ == "__main__":
    print(f"Real / the model, as the median of {len(recordings.SEEDS)} seeds")
    print(f"{'':22}{'cost, CPUs':>23}{'late, %':>15}{'P99, s':>15}{'evictions':>15}")
    folders, misses = [*map(Path, sys.argv[1:])] or recordings.folders(), []
    for folder in folders:
        real, draws = recordings.recorded(folder), recordings.modelled(folder)
        model = recordings.median_of(draws)
        cost, *others = (f"{a:.1f} / {b:.1f}" for a, b in zip(real, model, strict=True))
        cost += f" ({model.cost / real.cost - 1:+.1%})"
        misses.append(beyond := recordings.beyond_bounds(folder, real, draws))
        verdict = f"beyond the bounds: {', '.join(beyond)}" if beyond else ""
        print(f"{folder.name:22}{cost:>23}{''.join(f'{each:>15}' for each in others)}  {verdict}")
    sys.exit(not recordings.are_few(misses))
