import ast

import pytest

from gpexp.pipeline.planning.wording import without_wording


def same(one, other, sentences):
    return len({without_wording(ast.parse(code), sentences=sentences) for code in (one, other)}) == 1


@pytest.mark.parametrize("sentences", [False, True])
@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("raise ValueError('bad')", "raise ValueError(f'{x} is wrong')  # why", True),
        ("warnings.warn('slow', W)", "warnings.warn(f'{x}', W)", True),
        ("assert x, 'no'", "assert x", True),
        ("def f():\n 'Does.'\n return 1", "def f(): return 1", True),
        ("raise ValueError('bad')", "raise TypeError('bad')", False),
        ("if x < 1: raise E('a')", "if x < 2: raise E('a')", False),
        ("f('smc')", "f('genz')", False),
        ("np.einsum('ij, jk -> ik', a, b)", "np.einsum('ij, kj -> ik', a, b)", False),
        ("x = 'one two three'.split()", "x = 'one two four'.split()", False),
        ("y = x == 'one two three'", "y = x == 'one two four'", False),
        ("doubt = 'it may be wrong'", "doubt = ''", False),
    ],
)
def test_messages_do_not_count_and_all_else_does(one, other, is_same, sentences):
    assert same(one, other, sentences) == is_same


def test_other_sentences_count_only_where_asked():
    one, other = "doubt = f'it may be off by {x}'", "doubt = 'do not trust it'"
    assert same(one, other, sentences=True)
    assert not same(one, other, sentences=False)
