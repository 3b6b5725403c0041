"""Required node affinities. An entry of a node selector is one too."""

from collections.abc import Sequence
from itertools import chain, islice, product

from turboroom.kube.lives import Affinity, Requirement


def of_label(key: str, *values: str) -> Affinity:
    return ((Requirement(key, "In", values),),)


def all_of(affinities: Sequence[Affinity], most_terms: int | None = None) -> Affinity:
    """With fewer terms than it should have, it only allows fewer nodes."""
    choices = islice(product(*filter(None, affinities)), most_terms)
    return tuple(filter(None, (tuple(dict.fromkeys(chain(*terms))) for terms in choices)))


def in_words(affinity: Affinity) -> str:
    def one(each: Requirement) -> str:
        values = f" ({', '.join(each.values)})" if each.values else ""
        return f"{each.key} {each.operator.lower()}{values}"

    return " or ".join(" and ".join(map(one, term)) for term in affinity)
