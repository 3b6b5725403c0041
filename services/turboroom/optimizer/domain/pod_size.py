"""The size of a pod in words."""

from turboroom.kube.quantities import quantities
from turboroom.kube.sizes import Size, is_gpu
from turboroom.notices import listed


def size_in_words(size: Size) -> str:
    def part(name: str, text: str) -> str:
        unit = "CPU" if name == "cpu" else "GPU" if is_gpu(name) and name.endswith("/gpu") else ""
        if unit and text.endswith("m") and size[name] > 1:
            return f"{int(text[:-1]) / 1000:g} {unit}s"
        if unit:
            return f"{text} {unit}{'s' if text.isdecimal() and text != '1' else ''}"
        return text if name == "memory" else f"{text} {name}"

    return listed([part(*each) for each in quantities(size).items()])


def size_in_brief(size: Size) -> str:
    """By its devices, or else by its first resource."""
    name = next(filter(is_gpu, size), min(size))
    return size_in_words({name: size[name]})
