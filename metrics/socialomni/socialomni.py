from avdialog.metrics import benchmark


class Socialomni(benchmark.BenchmarkMetric):
    """SocialOmni's table: who, when and how, with its quality and joint scores."""

    BENCHMARK = "socialomni"
