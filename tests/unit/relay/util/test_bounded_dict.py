from relay.util.bounded_dict import BoundedDict


def create_full_dict():
    cache = BoundedDict(3)
    for value, key in enumerate("abc"):
        cache[key] = value
    return cache


def test_set_within_max_size_evicts_nothing():
    assert create_full_dict() == {"a": 0, "b": 1, "c": 2}


def test_set_beyond_max_size_evicts_oldest_key():
    cache = create_full_dict()
    cache["d"] = 3
    assert list(cache) == ["b", "c", "d"]


def test_set_existing_key_makes_it_newest():
    cache = create_full_dict()
    cache["a"] = 9
    assert list(cache.items()) == [("b", 1), ("c", 2), ("a", 9)]


def test_get_does_not_delay_eviction():
    cache = create_full_dict()
    assert cache["a"] == 0
    cache["d"] = 3
    assert "a" not in cache


def test_pop_frees_capacity():
    cache = create_full_dict()
    cache.pop("b")
    cache["d"] = 3
    assert list(cache) == ["a", "c", "d"]


def test_bulk_and_default_insertions_respect_max_size():
    cache = create_full_dict()
    cache.update(d=3, e=4)
    cache.setdefault("f", 5)
    assert list(cache) == ["d", "e", "f"]
