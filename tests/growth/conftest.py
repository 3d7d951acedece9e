import pytest

from tests.growth.proxy import Proxy


@pytest.fixture
def proxy(bucket, s3_endpoint, monkeypatch):
    """From now on, the `AWS_*` variables lead through it."""
    with Proxy(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy
