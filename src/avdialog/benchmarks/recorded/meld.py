"""MELD, whose Hub dataset has its labels only within an archive of 11 GB."""

from avdialog.benchmarks.recorded.base import RecordedBenchmark


class Meld(RecordedBenchmark):
    labels_url = (
        "https://raw.githubusercontent.com/declare-lab/MELD/"
        "2d2011b409d3ca2d7e94460cd007d434b1d0a102/data/MELD/test_sent_emo.csv"
    )
    labels_sha256 = "8d37103938f7067600839fe29d5a114a6cd1bcdafb75bec101e06464c5006888"
