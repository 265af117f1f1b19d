import pytest

from gpexp.orthant import plan


@pytest.fixture
def _chains_are_sampled(monkeypatch):
    """Chains have exact answers at any size, so they test well what `auto` does with the rest."""
    monkeypatch.setattr(plan, "chain_of_correlation", lambda correlation: None)
