from avdialog.metrics import benchmark


class Voicebench(benchmark.BenchmarkMetric):
    """VoiceBench's open, reference and multiple-choice subsets."""

    BENCHMARK = "voicebench"
