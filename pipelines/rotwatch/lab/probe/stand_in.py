"""What the probe must know of the model that it stands in for, found with no key and no network."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rotwatch.errors import RotwatchError

# The providers whose package is not named after them.
_PACKAGES = {
    "azure_openai": "langchain_openai",
    "anthropic_bedrock": "langchain_aws",
    "bedrock": "langchain_aws",
    "bedrock_converse": "langchain_aws",
    "google_anthropic_vertex": "langchain_google_vertexai",
}
_PACKAGES_WITH_PROFILES = ("langchain_anthropic", "langchain_google_genai", "langchain_openai")
_ANTHROPIC_DEFAULT_OUTPUT = 4096


@dataclass(frozen=True)
class StandIn:
    provider: str
    name: str
    profile: dict[str, Any] | None = None
    # The output limit that the model object has by default, which Deep Agents takes off its input budget.
    max_tokens: int | None = None

    @property
    def cuts_silently(self) -> bool:
        return self.provider == "ollama"


def stand_in_for(model: str | None) -> StandIn:
    """Reads the provider's table of profiles. Opening the model instead would want a key, and some providers dial."""
    if model is None:
        return StandIn("ollama", "unnamed")
    provider, _, name = model.strip().partition(":") if isinstance(model, str) else ("", "", "")
    provider = provider.lower().replace("-", "_")
    if not (provider.isidentifier() and name):
        raise RotwatchError(f"model={model!r} is not usable: give provider:name, such as ollama:qwen3.5:4b.")
    if provider == "ollama":
        return StandIn(provider, name)
    package = _PACKAGES.get(provider, f"langchain_{provider}")
    if find_spec(package) is None:
        raise RotwatchError(
            f"cannot tell whether {model} has a profile, since {package.replace('_', '-')} is not installed. "
            f"Install it, or if {provider} is an Ollama model's name, write ollama:{model}."
        )
    profile = _profiles_in(package).get(name)
    if provider == "anthropic":
        return StandIn(provider, name, profile, (profile or {}).get("max_output_tokens", _ANTHROPIC_DEFAULT_OUTPUT))
    return StandIn(provider, name, profile)


def _profiles_in(package: str) -> dict[str, dict[str, Any]]:
    if package not in _PACKAGES_WITH_PROFILES and find_spec(f"{package}.data") is None:
        return {}
    try:
        profiles: dict[str, dict[str, Any]] = import_module(f"{package}.data._profiles")._PROFILES
    except (ImportError, AttributeError) as error:
        raise RotwatchError(
            f"cannot find the model profiles in this release of {package.replace('_', '-')}. Upgrade it and rotwatch."
        ) from error
    return profiles
