import pytest

from sklearn_pairboot._partitions import run, tally


@pytest.fixture
def in_pieces(monkeypatch):
    """Small data takes the path of large data, with histograms that are as much too small."""
    monkeypatch.setattr(run, "MOST_IN_MEMORY", 100)
    monkeypatch.setattr(tally, "_FINE_BINS", 2**12)
    monkeypatch.setattr(tally, "_FINE_BINS_OF_STREAM", 2**12)
    monkeypatch.setattr(tally, "_COARSE_BINS", 2**7)


@pytest.fixture(params=["large", "small"])
def any_size(request):
    if request.param == "large":
        request.getfixturevalue("in_pieces")
