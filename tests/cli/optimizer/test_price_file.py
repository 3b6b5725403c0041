"""Tables of prices, as people save them."""

import pytest

from turboroom.cli.optimizer.price_file import read_price_file
from turboroom.runtime.errors import Invalid

PRICES = {"m5.large": 0.096, "standard_d32s_v5": 1.536}
TABLE = "instance type,price\nm5.large,0.096\nStandard_D32s_v5,1.536\n"


@pytest.fixture
def read(tmp_path):
    def call(content):
        path = tmp_path / "prices.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_price_file(path)

    return call


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.partition("\n")[2],
        TABLE.partition("\n")[2].encode("utf-8-sig"),
        TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        f"# From the price list, 2026\n{TABLE}\n,\n# The end",
        f"Prices in Frankfurt\n\n{TABLE}",
        "Größe;Preis (€/h)\nm5.large;0,096 €\nStandard_D32s_v5;1,536 €\n".encode("cp1252"),
        'm5.large,"0,096"\nStandard_D32s_v5,"1,536"',
        "$0.096, m5.large\n$1.536, Standard_D32s_v5\n",
        "m5.large   0.096\nStandard_D32s_v5   1.536\n",
        TABLE + "m5.large,0.096\n",
        TABLE + "c5.large,N/A\nc6.large,\n",
        "type,region,vCPUs,price,monthly price\n"
        "m5.large,us-east-1,2,0.096 USD,70\nStandard_D32s_v5,us-east-1,32,1.536 USD,1121\n",
        "Name,API Name,On Demand\nM5 Large,m5.large,$0.096 hourly\nD32,Standard_D32s_v5,$1.536\n",
    ],
)
def test_the_same_prices_however_they_are_saved(read, content):
    assert read(content) == PRICES


@pytest.mark.parametrize(
    "content",
    [
        "type,capacity,price\nm5.large,On-Demand,0.096\nm5.large,SPOT,0.03\n",
        "m5.large,0.096,\nm5.large,0.03,spot\n",
        "m5.large,0.096\nm5.large,0.03,spot\n",
        "m5.large,0.096\nm5.large/spot,0.03\n",
        "type,on-demand,spot price\nm5.large,0.096,0.03\n",
        "type,on-demand,spot\nm5.large,,0.03\nm5.large,0.096,\n",
    ],
)
def test_capacity_types(read, content):
    assert read(content) == {"m5.large": 0.096, "m5.large/spot": 0.03}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (TABLE + "c5.large,0.O85", "line 4: the price is '0.o85'"),
        ("c5.large,?\nm5.large,0.096", "line 1: the price is '?'"),
        (TABLE + "c5.large,0,085", "line 4 has more cells"),
        ("m5.large,0.096,spot\nc5.large,0.085,spott", "'spott' is not on-demand"),
        ("m5.large,2,0.096", "just one column of numbers"),
        (TABLE + "c5.large,0", "line 4: the price is '0'"),
        (TABLE + "c5.large,-1", "line 4: the price is '-1'"),
        (TABLE + "M5.large,0.1", "line 4: m5.large already has another price"),
        ("type,vCPUs\nm5.large,2", "no column of numbers has a title such as 'price'"),
        ("type,price per second\nm5.large,0.0001", "is not for an hour"),
        ("type,monthly price\nm5.large,70", "'monthly price' is not for an hour"),
        ("m5.large;1,536", "line 1: '1,536' can be read two ways"),
        ("type,price\n", "no row"),
        ("", "empty"),
    ],
)
def test_a_bad_table_is_refused(read, content, words):
    with pytest.raises(Invalid, match=r"prices\.csv: ") as caught:
        read(content)
    assert words in str(caught.value)
