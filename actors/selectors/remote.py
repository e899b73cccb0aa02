"""Reaching a selector's server, with a key if it takes one."""

from pydantic import field_validator

from jevloop.actors.planners.hosted_settings import HostedSettings
from jevloop.actors.planners.keys import read_key
from jevloop.actors.selectors.base import SelectorSettings
from jevloop.runtime.http import HttpClient


class RemoteSettings(SelectorSettings):
    operational = SelectorSettings.operational | {"api_key_env"}

    api_key_env: str | None = None

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        return HostedSettings._is_a_name(name)


def connect(
    address: str, settings: RemoteSettings, usual_variable: str, *, needs_key: bool = False
) -> HttpClient:
    required = needs_key or settings.api_key_env is not None
    key = read_key(settings.api_key_env or usual_variable, settings.model, required=required)
    if key is None:
        return HttpClient(address)
    return HttpClient(address, {"authorization": f"Bearer {key}"}, (key,))
