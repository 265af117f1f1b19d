import pytest

from gpexp.orthant.exact import parts


@pytest.fixture
def _chains_are_sampled(monkeypatch):
    """Chains have exact answers at any size, so they test well what `auto` does with the rest."""
    monkeypatch.setattr(parts, "chain_of_correlation", lambda correlation: None)
