import random

from hypothesis import given
from hypothesis import strategies as st

from shardrun.api.models.batching import MAX_BATCH_TOKENS, Request, Window, WindowQueue
from shardrun.api.models.messages import TOKEN_BYTES


def add(queue, lengths, answer=print):
    request = Request([bytes(length * TOKEN_BYTES) for length in lengths], answer)
    queue.add(Window(request, place, tokens) for place, tokens in enumerate(request.windows))
    return request


@given(st.lists(st.lists(st.integers(1, 600), min_size=1, max_size=40), max_size=6), st.integers(0, 20_000))
def test_every_window_is_answered_in_its_place_from_batches_within_the_limit(requests, limit):
    queue, answers = WindowQueue(), {}
    for number, lengths in enumerate(requests):
        add(queue, lengths, lambda answer, number=number: answers.setdefault(number, answer))
    while queue:
        batch = queue.take(limit)
        lengths = [window.length for window in batch]
        assert lengths == sorted(lengths, reverse=True)
        assert len(batch) == 1 or len(batch) * lengths[0] <= limit
        for window in batch:
            window.request.set_logits(window.place, window.length)
    assert (answers, queue.tokens) == (dict(enumerate(requests)), 0)


def test_a_short_window_is_not_kept_waiting_by_later_long_ones():
    queue = WindowQueue()
    first = add(queue, [3])
    add(queue, [512] * 1000)
    assert [window.request for window in queue.take(MAX_BATCH_TOKENS)] == [first]


def test_workers_that_keep_asking_fill_batches_with_little_padding():
    rng, queue, sizes, real = random.Random(0), WindowQueue(), [], 0

    def ask(_=None):
        add(queue, [min(512, int(rng.lognormvariate(6, 1)) + 2) for _ in range(64)], ask)

    for _ in range(16):
        ask()
    for _ in range(300):
        batch = queue.take(MAX_BATCH_TOKENS)
        sizes.append(len(batch) * batch[0].length)
        real += sum(window.length for window in batch)
        for window in batch:
            window.request.set_logits(window.place, b"")
    assert real > 0.9 * sum(sizes)
    assert sum(size for size in sizes if size >= 8000) > 0.9 * sum(sizes)
