"""Follows keys into parsed JSON. Reading one pod from a log takes some fifty of these calls."""


def dig(value, *keys):
    return found_at(value, keys)


def text_at(value, *keys):
    found = found_at(value, keys)
    return found if isinstance(found, str) else ""


def list_at(value, *keys):
    found = found_at(value, keys)
    return found if isinstance(found, list) else []


def mapping_at(value, *keys):
    found = found_at(value, keys)
    return found if isinstance(found, dict) else {}


cdef inline found_at(value, tuple keys):
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = (<dict>value).get(key)
    return value
