from avdialog.metrics import benchmark


class VoiceBench(benchmark.BenchmarkMetric):
    """VoiceBench's open, reference and multiple-choice subsets."""

    BENCHMARK = "voicebench"
