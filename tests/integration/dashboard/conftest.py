import pytest


@pytest.fixture(autouse=True)
def opened_links(monkeypatch):
    """Record opened links, and replace the real browser and clipboard."""
    links = []
    monkeypatch.setattr("app.desktop.open_with_system", links.append)
    monkeypatch.setattr("app.desktop.copy_to_system", lambda text: False)
    monkeypatch.delenv("NO_COLOR", raising=False)
    return links
