from huggingface_hub import close_session, constants

from howsaid.features.hub import describe_model, fetch_model
from tests.workflow.tiny import TEXT_MODEL


def test_a_model_downloads_into_an_empty_cache_with_an_unbounded_timeout(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    # The timeout applies to new connections.
    close_session()
    directory = fetch_model(describe_model(TEXT_MODEL))
    assert directory.is_relative_to(tmp_path)
    assert (directory / "model.safetensors").stat().st_size > 0
