from avdialog.metrics import benchmark


class DiveTiming(benchmark.DiveMetric):
    """When its responses begin, and how soon it yields to an interruption."""

    KEYS = (
        "window_response_rate",
        "early",
        "late",
        "missed",
        "decision",
        "false_alarms",
        "latency",
        "latency_median",
        "latency_p95",
        "yield_latency",
        "yield_latency_median",
        "yield_latency_p95",
    )
