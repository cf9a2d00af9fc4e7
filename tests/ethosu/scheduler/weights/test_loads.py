"""Where loads go in the command stream."""

from npuc_ethosu.arch import TableUse
from npuc_ethosu.scheduler.schedule import Load
from npuc_ethosu.scheduler.weights.loads import place_loads
from npuc_ethosu.scheduler.weights.playback import Command, WeightBuffer


def test_a_table_interrupts_a_long_load():
    def command(step, begin, buffer=None, loading=None):
        return Command(step, range(16), None, begin, buffer, loading, False)

    played = [command(step, 1000 * step) for step in range(8)]
    played.append(command(8, 8000, WeightBuffer(0, 8000, 0), (0, 8000)))
    tables = [TableUse()] * 5 + [TableUse(bytes(256), 0, 2)] + [TableUse()] * 3
    assert list(place_loads(played, tables, 1)) == [
        (1, Load(8, False, 0, 4736)),
        (5, Load(5, True, 0, 256)),
        (6, Load(8, False, 4736, 8000)),
    ]
