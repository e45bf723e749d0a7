import pytest

from cwcc.errors import InputError
from cwcc.search.probes import read_probes


@pytest.mark.parametrize(("words", "cause"), [("", "recovery"), ("+experiment=condensation", "has none")])
def test_a_search_with_no_recovery_is_refused(words, cause):
    with pytest.raises(InputError, match=cause):
        read_probes(["seed=0", "recovery=null", *words.split()], "1%", 0.95, 0.5)
