import pytest

from tests.support.bucket_server import serve_bucket


@pytest.fixture
def bucket():
    with serve_bucket() as server:
        yield server
