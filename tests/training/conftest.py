import pytest

from tests import painted
from tests.training.running import train


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return painted.write_data(tmp_path_factory.mktemp("painted"))


@pytest.fixture(scope="session")
def cascade(data):
    return train(data)
