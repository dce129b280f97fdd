import os

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("peer") and os.environ.get("AVDIALOG_PEERS") != "1":
        pytest.skip("needs a real server: run `make peers`")
