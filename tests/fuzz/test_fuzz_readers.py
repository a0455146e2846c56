import fuzz_readers
import pytest


@pytest.fixture(scope="module")
def targets():
    return fuzz_readers.targets()


@pytest.mark.parametrize("reader", ["data", "table", "libsvm_model", "model"])
def test_a_damaged_file_is_read_or_refused(targets, reader):
    outcomes = fuzz_readers.fuzz(targets[reader], cases=250, seed=0)
    assert min(outcomes["read"], outcomes["refused"]) >= 10
