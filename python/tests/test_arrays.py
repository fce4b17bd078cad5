import io
import threading

import numpy as np
import pytest

import wavequeue

GRID = np.arange(24.0).reshape(2, 3, 4)
PADDED = np.dtype([("flag", "u1"), ("größe (m)", ">f8", (2,))], align=True)
ARRAYS = [
    GRID,
    GRID.T,
    GRID[::-1, 1:, ::2],
    np.broadcast_to(np.int8(3), (5, 2)),
    np.array(1 + 2j),
    np.empty((0, 3), np.float16),
    np.arange(20000, dtype=">i4"),
    np.array([True, False]),
    np.array(["ab", "ü"]),
    np.array(["2020-02-29"], "datetime64[ns]"),
    np.ones(3, PADDED),
]


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype.str}{array.shape}")
def test_an_array_keeps_its_dtype_shape_and_values(ends, array):
    tx, rx = ends
    # The second has a dtype that the consumer has seen, and takes a shorter path.
    for _ in range(2):
        tx.send_array(array)
        received = rx.receive_array()
        np.testing.assert_array_equal(received, array, strict=True)
        assert received.flags.writeable and received.flags.owndata


def test_a_message_is_a_npy_file(ends):
    tx, rx = ends
    for array in GRID, GRID.T, np.array(7):
        tx.send_array(array)
        np.testing.assert_array_equal(np.load(io.BytesIO(rx.receive())), array, strict=True)
        tx.send(saved(array))
        np.testing.assert_array_equal(rx.receive_array(), array, strict=True)


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"plain bytes",
        saved(GRID)[:-1],
        saved(GRID)[:40],
        saved(GRID).replace(b"<f8", b"<x8"),
        saved(np.zeros(1)).replace(b"'<f8'", b"'|O' "),
        saved(np.array([print], object)),
        saved(np.zeros((0, 1))).replace(b"1), }" + b" " * 18, b"9" * 19 + b"), }"),
    ],
    ids=range(8),
)
def test_what_is_no_plain_array_is_refused_and_stays(ends, message):
    tx, rx = ends
    tx.send_array(GRID)
    rx.receive_array()
    tx.send(message)
    with pytest.raises(ValueError):
        rx.receive_array()
    assert rx.receive(0) == message


def test_what_would_not_arrive_whole_is_not_sent(ends):
    tx, rx = ends
    with pytest.raises(TypeError, match="Python objects"):
        tx.send_array(np.array([None]))
    with pytest.raises(TypeError, match="mask"):
        tx.send_array(np.ma.array([1], mask=[True]))
    with pytest.raises(ValueError, match=r"800000 bytes.* 131072"):
        tx.send_array(np.zeros(100_000))
    with pytest.raises(TimeoutError):
        rx.receive(0)


def test_consumers_that_race_get_each_array_once(ends):
    tx, rx = ends
    arrays = [np.full(1 + n * 53 % 9000, n, ["i4", "f8", "u2"][n % 3]) for n in range(1500)]
    received = {}

    def consume():
        with pytest.raises(wavequeue.Closed):
            while True:
                array = rx.receive_array()
                received.setdefault(int(array[0]), []).append(array)

    threads = [threading.Thread(target=consume) for _ in range(3)]
    for thread in threads:
        thread.start()
    for array in arrays:
        tx.send_array(array)
    tx.close()
    for thread in threads:
        thread.join()
    for number, array in enumerate(arrays):
        np.testing.assert_array_equal(received[number], array[None], strict=True)
