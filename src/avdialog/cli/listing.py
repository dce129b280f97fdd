"""The `list` command: everything that can be named on the command line."""

from avdialog.benchmarks.registry import benchmark_class, benchmark_names
from avdialog.catalog.build import dataset_scripts
from avdialog.metrics import metric_names
from avdialog.models.registry import model_files, spec_forms


def listing() -> dict[str, list[str]]:
    benchmarks = map(benchmark_class, benchmark_names())
    return {
        "Benchmarks": [f"{b.name}  {b.title} ({', '.join(b.tasks)})" for b in benchmarks],
        "Models": spec_forms("model"),
        "Model files": list(model_files()),
        "Voices": spec_forms("voice"),
        "Recognisers": spec_forms("recogniser"),
        "Dataset scripts": list(dataset_scripts()),
        "Metrics": metric_names(),
    }
