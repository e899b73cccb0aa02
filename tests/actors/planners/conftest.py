import os

import pytest

from tests.support.vendor_apis import VENDORS


@pytest.fixture(autouse=True)
def _no_real_credentials(monkeypatch, tmp_path):
    """Keep the developer's keys, profiles and instance metadata out of reach."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=VENDORS, ids=lambda vendor: vendor.prefix)
def vendor(request):
    return request.param
