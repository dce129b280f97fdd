from avdialog.metrics import benchmark


class TurnTaking(benchmark.BenchmarkMetric):
    """The whole table of `turn_taking`, from each instance's timed speech."""

    BENCHMARK = "turn_taking"
