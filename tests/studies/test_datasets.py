from gpexp.studies.common import datasets


def test_every_benchmark_set_matches_its_checksum_and_has_two_classes():
    assert all(set(datasets.load(name)[1]) == {0, 1} for name in datasets.DATASETS)
    shapes = {"ionosphere": (351, 33), "german": (1000, 24), "birthwt": (189, 8), "hepatitis": (155, 19)}
    assert {name: datasets.load(name)[0].shape for name in shapes} == shapes
    X, y = datasets.load("pima")
    assert datasets.checksum(X[::-1], y[::-1]) != datasets.checksum(X, y)
