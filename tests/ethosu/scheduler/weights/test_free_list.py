"""Finding room for weights, in address and in time."""

from npuc_ethosu.scheduler.weights.free_list import IN_USE, Extent, FreeList


def test_free_space_is_the_lowest_of_those_free_soonest():
    free_list = FreeList.empty(1000)
    for claim in Extent(0, 100, 50), Extent(300, 400, IN_USE + 1), Extent(400, 600, 20):
        free_list.claim(claim)
    assert free_list.find(200, now=0) == (100, 0)
    assert free_list.find(300, now=0) == (600, 0)
    assert free_list.find(300, now=60) == (0, 60)
    assert free_list.find(500, now=0) == (400, 20)
    assert free_list.find(700, now=99) is None
    free_list.settle(0, [70], now=0)
    assert free_list.find(700, now=0) == (0, 70)


def test_a_claim_does_not_shorten_a_longer_one():
    free_list = FreeList.empty(100)
    free_list.claim(Extent(40, 60, 9))
    free_list.claim(Extent(20, 80, 5))
    assert [extent[:3] for extent in free_list.extents] == [
        (0, 20, 0),
        (20, 40, 5),
        (40, 60, 9),
        (60, 80, 5),
        (80, 100, 0),
    ]
