"""Whatever is done to a file, it is read or refused with a reason."""

import contextlib
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import exports
from support.exports import json_lines, left_out, read, times
from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.runtime.errors import Invalid
from turboroom.traces.reader import read_trace

# A read takes some 50 ms.
fewer = settings(max_examples=settings().max_examples // 2)

DOCUMENTS = [
    exports.PODS[:3],
    exports.CLOUD_LOG[2:6],
    exports.AUDIT_LOG[1::2],
    exports.prometheus(({"a": "b"}, [1, 5, 2])),
    exports.prometheus(({"pod": "b"}, [exports.EPOCH] * 2)),
    [{"time": exports.EPOCH, "end": None}, {"time": exports.EPOCH + 1, "end": exports.EPOCH + 9}],
]
TEXTS = [exports.TABLE, exports.COUNTS, exports.GRAFANA, "1.5\n2\n", *map(json.dumps, DOCUMENTS)]
TEXTS.append(json_lines(DOCUMENTS[-1]))
SPLICES = [*'\n\r",;\t\0{}[]:-.9', "", "1e999", "9" * 30, "\ufeff", "NaN", "\\ud800"]
OPTIONS = st.fixed_dictionaries(
    {}, optional={"skip_bad_rows": st.just(True), "kind": st.integers(1, 6)}
)


def read_or_refuse(content, options):
    with contextlib.suppress(Invalid):
        summary = read(content, **options).summary
        assert sum(summary.sparkline) == summary.request_count > 0


@pytest.mark.slow
@fewer
@given(st.sampled_from(TEXTS), OPTIONS, st.data())
def test_damaged_bytes(text, options, data):
    content = text.encode()
    for _ in range(data.draw(st.integers(1, 3))):
        at, cut = (
            data.draw(st.integers(0, len(content))),
            data.draw(st.sampled_from([0, 1, 9, 9999])),
        )
        splice = data.draw(st.sampled_from(SPLICES).map(str.encode) | st.binary(max_size=3))
        content = content[:at] + splice + content[at + cut :]
    read_or_refuse(content, options)


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.slow
@fewer
@given(st.sampled_from(DOCUMENTS), OPTIONS, st.data())
def test_json_values_of_the_wrong_type(document, options, data):
    document = json.loads(json.dumps(document))
    for parent, key in data.draw(
        st.lists(st.sampled_from([*places(document)]), min_size=1, max_size=4)
    ):
        parent[key] = data.draw(
            st.sampled_from([None, True, -1, 1e300, "", "x", [], [[]], {}, {"": {}}])
        )
    read_or_refuse(document, options)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 8)
@given(st.lists(st.sampled_from(["", "  ", ",", '"x\ny",{}', "a,{}", 'b"c,{}']), max_size=8))
def test_the_line_of_a_bad_row_is_the_file_s_own(filler):
    before = "\n".join(["Title", "name,time", "a,0", *(row.format(5) for row in filler)]) + "\n"
    text = before + "z,bad\nz,9\n"
    with pytest.raises(Invalid, match=f"line {before.count(chr(10)) + 1}: time is 'bad'"):
        read(text)
    reply = read(text, skip_bad_rows=True)
    assert (len(times(reply)), left_out(reply)) == (2 + "".join(filler).count("{}"), {"bad": 1})


def test_the_limit_holds_once_unpacked():
    bomb = io.BytesIO(gzip.compress(b"1\n" * (1 << 20)))
    with pytest.raises(Invalid, match="unpacks to more than 1 MiB"):
        read_trace(bomb, TraceOptions(), Interrupt(), max_bytes=1 << 20)


def test_an_interrupt_stops_the_reader():
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Interrupted):
        read_trace(io.BytesIO(b"1\n"), TraceOptions(), interrupt)
