import pytest

from npuc_ethosu.arch.timeline import Timeline
from support.jobs import FLASH, SRAM


@pytest.mark.parametrize(("dmas_in_flight", "latencies"), [(1, 4), (2, 1), (4, 1)])
def test_queued_dmas_hide_each_others_latency(dmas_in_flight, latencies):
    timeline = Timeline(2, dmas_in_flight, FLASH)
    for _ in range(4):
        timeline.start_dma(256, FLASH, SRAM)
    assert timeline.finish().cycles == 4 * 256 + latencies * FLASH.read_latency
