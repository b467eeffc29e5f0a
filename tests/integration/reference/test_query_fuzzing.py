from hypothesis import given, settings
from hypothesis import strategies as st

QUERY_TOKENS = st.sampled_from(["Puppet", "pp", "ropes", *".()[]<>\"'* \0"]) | st.text(max_size=3)


@settings(max_examples=300)
@given(st.lists(QUERY_TOKENS))
def test_search_arbitrary_query_returns_result(library, tokens):
    query = "".join(tokens)
    assert library.search_api(query, 3).verdict
    assert len(library.search_docs(query, 3).passages) <= 3
