import pytest

from npuc.config.units import format_frequency, parse_frequency, parse_size
from npuc.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        *["262144", "262_144", "262,144", "262,144 bytes", "0x40000", "0X40000"],
        *["256KiB", "256 kib", "256KB", "256k", "256 KBytes", "0.25 MiB"],
    ],
)
def test_sizes_are_read_as_meant(text):
    assert parse_size(text) == 262144


def test_a_last_hex_digit_b_is_not_a_unit():
    assert parse_size("0x10b") == 0x10B


@pytest.mark.parametrize(
    "text",
    [
        *["plenty", "", "-1", "256MHz", "2 Mbit", "1e99", "nan", "9" * 5000],
        *["1,024 MiB", "1,5", "256.144", "256.000"],  # a decimal point, or thousands?
    ],
)
def test_what_is_not_plainly_a_size_is_refused(text):
    with pytest.raises(InputError):
        parse_size(text)


@pytest.mark.parametrize(
    "text", ["500000000", "500e6", "5.0E+8", "500MHz", "500 mhz", "500M", "0.5GHz"]
)
def test_frequencies_are_read_as_meant(text):
    assert parse_frequency(text) == 500_000_000


def test_a_clock_that_lacks_its_unit_is_refused():
    with pytest.raises(InputError, match="give the unit"):
        parse_frequency("500")


@pytest.mark.parametrize("hertz", [500_000_000, 333_333_333])
def test_a_printed_frequency_reads_back(hertz):
    assert parse_frequency(format_frequency(hertz)) == hertz
