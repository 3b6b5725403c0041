"""CDI files, through which the container runtime gives a container its variables."""

import json
from collections.abc import Mapping
from pathlib import Path

from turboroom.kubelet.grants import DOMAIN
from turboroom.runtime.errors import Unavailable
from turboroom.runtime.files import replace_file

_KIND = f"{DOMAIN}/cpu"
_NOTE = f"{DOMAIN}/note"


def cdi_id(device: str) -> str:
    return f"{_KIND}={device}"


class CdiFiles:
    """The files of one group in the CDI folder. Each can carry a note for a later start."""

    def __init__(self, folder: Path, group: str) -> None:
        self._folder, self._prefix = folder, f"{DOMAIN}-{group}-"

    def write(
        self, name: str, env_by_device: Mapping[str, Mapping[str, str]], note: str = ""
    ) -> None:
        spec = {
            "cdiVersion": "0.6.0",
            "kind": _KIND,
            "annotations": {_NOTE: note},
            "devices": [
                {"name": device, "containerEdits": {"env": [f"{k}={v}" for k, v in env.items()]}}
                for device, env in env_by_device.items()
            ],
        }
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            replace_file(self._path(name), json.dumps(spec).encode(), 0o644)
        except OSError as error:
            message = f"cannot write {self._path(name)}: {error.strerror}"
            raise Unavailable("CDI_NOT_SAVED", message) from None

    def names(self) -> list[str]:
        paths = self._folder.glob(f"{self._prefix}*.json")
        return sorted(path.stem.removeprefix(self._prefix) for path in paths)

    def note(self, name: str) -> str:
        return str(json.loads(self._path(name).read_bytes())["annotations"][_NOTE])

    def remove(self, name: str) -> None:
        try:
            self._path(name).unlink(missing_ok=True)
        except OSError as error:
            message = f"cannot remove {self._path(name)}: {error.strerror}"
            raise Unavailable("CDI_NOT_SAVED", message) from None

    def _path(self, name: str) -> Path:
        return self._folder / f"{self._prefix}{name}.json"
