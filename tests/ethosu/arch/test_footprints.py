from npuc_ethosu.arch.footprints import Footprint, JobQueue
from npuc_ethosu.arch.jobs import ARENA


def writing(address):
    return Footprint([], [(ARENA, address, address + 16)])


def test_a_wait_leaves_the_jobs_after_the_newest_conflict_running():
    queue = JobQueue(4)
    for address in (0, 16, 32, 48, 64):
        queue.start(writing(address))
    assert queue.wait_for(writing(0)) is None  # the fifth job waited for it
    assert queue.wait_for(writing(24)) == 2
    assert queue.wait_for(writing(16)) is None
    assert queue.wait_until(1) and not queue.wait_until(1)
