import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearsim._base import units

seeded = settings(derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("parse", "expected", "spellings"),
    [
        (units.parse_size, 2**20, ["1 MiB", "1MiB", "1024 KiB", " 1\xa0MiB ", "1_048_576 bytes"]),
        (units.parse_size, 1_500_000, ["1.5 MB", "1500 kB", "1.5e6 B"]),
        (units.parse_size, 0, [0, "0", "0 KiB"]),
        (units.parse_time, 300_000, ["300 ns", "0.3us", ".3 \xb5s", "0.3 \u03bcs", "3e-7 s"]),
        (units.parse_time, 2_000_000, ["2 usec", "2000 NS"]),
        (units.parse_rate, 12.5e9, ["100 Gb/s", "100Gbps", "100 gbit/s", "12.5 GB/s", "12.5GBps"]),
        (units.parse_rate, 2**30, ["1 GiB/s", "8 Gib / s"]),
    ],
)
def test_spellings(parse, expected, spellings):
    assert [parse(text) for text in spellings] == [expected] * len(spellings)


@pytest.mark.parametrize(
    ("parse", "value", "message"),
    [
        (units.parse_size, 4096, "no unit"),
        (units.parse_size, "4K", '"4 KiB" or "4 kB"'),
        (units.parse_size, "4 KB", "ambiguous"),
        (units.parse_size, "4 Mb", "ambiguous"),
        (units.parse_size, "1,024 B", "comma"),
        (units.parse_size, "0.1 KiB", "whole number"),
        (units.parse_size, "-1 B", "negative"),
        (units.parse_size, "1e30 B", "too large"),
        (units.parse_size, "4 ns", "not a unit of size"),
        (units.parse_size, True, "not a size"),
        (units.parse_time, 1.5, "no unit"),
        (units.parse_time, "10² ns", "not a unit of time"),
        (units.parse_rate, "100 gbps", '"100 Gb/s" for bits or "100 GB/s" for bytes'),
        (units.parse_rate, "100G", "ambiguous"),
        (units.parse_rate, "0 Gb/s", "too slow"),
        (units.parse_rate, "inf", "not a rate"),
    ],
)
def test_refusals(parse, value, message):
    with pytest.raises(ValueError, match=message):
        parse(value)


@seeded
@given(st.integers(0, 2**62), st.floats(1, 1e18), st.booleans())
def test_written_values_parse_back_exactly(whole, rate, bits):
    assert units.parse_size(units.write_size(whole)) == whole
    assert units.parse_time(units.write_time(whole)) == whole
    assert units.parse_rate(units.write_rate(rate, bits=bits)) == rate


@seeded
@given(st.text("0123456789._,eE+- kKMGibBpsnu/µ", max_size=10) | st.text())
def test_any_text_is_parsed_or_refused(text):
    for parse in (units.parse_size, units.parse_time, units.parse_rate):
        try:
            value = parse(text)
        except ValueError:
            continue
        assert 0 <= value <= 2**62


def test_shown_values():
    assert units.show_time(87.6543e-6) == "87.65 us"
    assert units.show_size(3 * 2**19) == "1.5 MiB"
    assert units.show_size(1023) == "1023 B"
    assert units.show_bit_rate(12.5e9) == "100 Gb/s"
