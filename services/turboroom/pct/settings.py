"""Values of the hardware's registers, and the order in which it is safe to change them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from turboroom.core.sst.types import CoreId, CorePower, Limits, PunitId


@dataclass(frozen=True)
class Settings:
    """All of the registers, or any part of them."""

    core_power: Mapping[PunitId, CorePower] = field(default_factory=dict)
    turbo: Mapping[PunitId, bool] = field(default_factory=dict)
    limits: Mapping[tuple[PunitId, int], Limits] = field(default_factory=dict)
    clos: Mapping[CoreId, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.core_power) + len(self.turbo) + len(self.limits) + len(self.clos)

    def __str__(self) -> str:
        names = [
            *(f"TF of {punit}" for punit in self.turbo),
            *(f"CP of {punit}" for punit in self.core_power),
            *(f"the limits of CLOS {clos} of {punit}" for punit, clos in self.limits),
        ]
        if len(names) > 3:
            names[3:] = [f"{len(names) - 3} more registers"]
        return ", ".join([*names, f"the CLOS of {len(self.clos)} cores"] if self.clos else names)

    def __or__(self, other: "Settings") -> "Settings":
        """Both together. As with dictionaries, the right side wins."""
        return self._combine(other, lambda mine, theirs: {**mine, **theirs})

    def within(self, other: "Settings") -> "Settings":
        """Our values for the registers that `other` names."""
        return self._combine(other, lambda mine, theirs: {k: mine[k] for k in theirs if k in mine})

    def without(self, other: "Settings") -> "Settings":
        """Our values for the registers that `other` does not name."""
        return self._combine(
            other, lambda mine, theirs: {k: mine[k] for k in mine if k not in theirs}
        )

    def of_package(self, package: int) -> "Settings":
        return Settings(
            {punit: power for punit, power in self.core_power.items() if punit.package == package},
            {punit: on for punit, on in self.turbo.items() if punit.package == package},
            {key: limits for key, limits in self.limits.items() if key[0].package == package},
            {core: clos for core, clos in self.clos.items() if core.package == package},
        )

    def differing_from(self, other: "Settings") -> "Settings":
        return self._combine(
            other, lambda mine, theirs: {k: v for k, v in mine.items() if theirs.get(k) != v}
        )

    def _combine(self, other: "Settings", how: Callable[[Any, Any], Any]) -> "Settings":
        return Settings(
            how(self.core_power, other.core_power),
            how(self.turbo, other.turbo),
            how(self.limits, other.limits),
            how(self.clos, other.clos),
        )


def in_safe_order(changes: Settings, current: Settings) -> list[Settings]:
    """Split changes into writes. Each is one register, or all of the associations.

    TF may be on only while CP is, so it goes off first and on last. Cores are demoted before
    others are promoted, so that the HP count never overshoots.
    """
    cp_off = {punit: power for punit, power in changes.core_power.items() if not power.enabled}
    cp_on = {punit: power for punit, power in changes.core_power.items() if power.enabled}
    tf_paused = [punit for punit in cp_off if current.turbo.get(punit)]
    tf_off = dict.fromkeys([*(p for p, on in changes.turbo.items() if not on), *tf_paused])
    tf_on = dict.fromkeys(p for p in [*changes.turbo, *tf_paused] if changes.turbo.get(p, True))
    demotions_first = dict(sorted(changes.clos.items(), key=lambda move: -move[1]))
    return [
        *(Settings(turbo={punit: False}) for punit in tf_off),
        *(Settings(core_power={punit: power}) for punit, power in cp_off.items()),
        *(Settings(limits={where: limits}) for where, limits in changes.limits.items()),
        *([Settings(clos=demotions_first)] if demotions_first else []),
        *(Settings(core_power={punit: power}) for punit, power in cp_on.items()),
        *(Settings(turbo={punit: True}) for punit in tf_on),
    ]
