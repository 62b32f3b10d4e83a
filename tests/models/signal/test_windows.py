import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rigwatch_models.signal.windows import Cutter

# Each block: its length, and what comes before it: nothing, a lost block, or a new stretch.
BLOCKS = st.lists(st.tuples(st.integers(1, 40), st.sampled_from("----ls")), max_size=30)


@given(BLOCKS, st.integers(1, 50), st.integers(1, 60))
def test_windows_lie_on_the_grid_of_their_stretch_and_span_no_break(blocks, length, hop):
    cutter, found, stretch_of = Cutter(length, hop), [], {}
    first = stretch = 0
    for count, before in blocks:
        first += 3 * (before != "-")
        stretch = first if before == "s" else stretch
        counter = np.arange(first, first + count, dtype=np.float32)
        stretch_of |= dict.fromkeys(range(first, first + count), stretch)
        starts, windows = cutter.feed(first, stretch, np.stack([counter, -counter]))
        for start, window in zip(starts, windows, strict=True):
            expected = np.arange(start, start + length)
            np.testing.assert_array_equal(window, [expected, -expected])
        found += starts.tolist()
        first += count
    assert found == [
        start
        for start, stretch in stretch_of.items()
        if (start - stretch) % hop == 0 and all(start + k in stretch_of for k in range(length))
    ]
