import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import wavequeue
from wavequeue import Segment

EXAMPLES = Path(__file__).parents[1] / "examples"
FORK = multiprocessing.get_context("fork")


@pytest.fixture(params=["fork", "spawn", "forkserver"])
def context(request):
    return multiprocessing.get_context(request.param)


def pair(nbytes=256):
    segment = Segment.anonymous(nbytes)
    return segment.producer(), segment.consumer()


def start(context, target, *args):
    worker = context.Process(target=target, args=args)
    worker.start()
    return worker


def echo_slowly(rx, tx):
    """It is slow to begin, and slow again to use its second handle."""
    time.sleep(0.15)
    for message in rx:
        time.sleep(0.15 * (message == b"0"))
        tx.send(message)


def fill(tx):
    while True:
        tx.send(b"job")


def test_slow_workers_count_and_the_parents_spare_handles_do_not(context):
    (jobs, workers_jobs), (workers_results, results) = pair(32), pair(4096)
    for _ in range(2):
        start(context, echo_slowly, workers_jobs, workers_results)
    for number in range(20):
        jobs.send(b"%d" % number)
    jobs.close()
    assert sorted(int(results.receive()) for _ in range(20)) == [*range(20)]
    with pytest.raises(wavequeue.Deserted):
        results.receive()


def test_a_worker_counts_though_its_parent_drops_the_handle_at_once(context):
    (jobs, workers_jobs), (workers_results, results) = pair(), pair()
    start(context, echo_slowly, workers_jobs, workers_results)
    del workers_jobs, workers_results
    jobs.send(b"0")
    assert results.receive() == b"0"


def test_the_parent_learns_that_its_workers_died_and_can_replace_them(context):
    (jobs, workers_jobs), (workers_results, results) = pair(), pair(4096)
    start(context, echo_slowly, workers_jobs, workers_results).kill()
    with pytest.raises(wavequeue.Deserted):
        fill(jobs)
    start(context, echo_slowly, workers_jobs, workers_results)
    jobs.send(b"job")
    assert results.receive() == b"job"


def test_a_forked_sibling_hides_no_death():
    queues, (workers_results, results) = [pair(), pair()], pair()
    workers = [start(FORK, echo_slowly, rx, workers_results) for _, rx in queues]
    workers[0].kill()
    with pytest.raises(wavequeue.Deserted):
        fill(queues[0][0])
    queues[1][0].send(b"alive")
    assert results.receive() == b"alive"


def wait_as_an_orphan(rx, report):
    report.send(b"waiting")
    with suppress(wavequeue.Deserted):
        rx.receive()
    report.send(b"deserted")


def be_a_parent(method, report):
    queues = [pair(), pair()]
    for _, rx in queues * 2 if method == "fork" else queues:
        start(multiprocessing.get_context(method), wait_as_an_orphan, rx, report)
    signal.pause()


@pytest.mark.parametrize(("method", "workers"), [("fork", 4), ("spawn", 2)])
def test_workers_end_when_their_parent_is_killed(method, workers):
    report, reports = pair(4096)
    parent = start(FORK, be_a_parent, method, report)
    assert [reports.receive() for _ in range(workers)] == [b"waiting"] * workers
    with pytest.raises(TimeoutError):
        reports.receive(0.2)
    parent.kill()
    assert [reports.receive() for _ in range(workers)] == [b"deserted"] * workers


def greet(tx):
    tx.send(b"hello")


def test_a_pool_takes_a_handle_as_an_argument():
    tx, rx = pair()
    with FORK.Pool(1) as pool:
        pool.map(greet, [tx, tx], chunksize=1)
    assert [rx.receive(), rx.receive()] == [b"hello"] * 2


def test_the_workers_example_prints_each_line_once():
    lines = [f"line {number} {'x' * (number % 300)}\n".encode() for number in range(3000)]
    command = [sys.executable, EXAMPLES / "workers.py"]
    done = subprocess.run(command, input=b"".join(lines), capture_output=True, check=True)
    assert sorted(done.stdout.splitlines(keepends=True)) == sorted(map(bytes.upper, lines))


def test_the_service_answers_every_request_while_its_server_is_killed(name, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import service

    def serve(is_doomed):
        def answer(question):
            if is_doomed:
                os.kill(os.getpid(), signal.SIGKILL)
            return question.upper()

        service.serve(name, answer)

    def ask_many(prefix):
        with service.connect(name) as ask:
            for number in range(300):
                assert ask(b"%s %d" % (prefix, number)) == b"%s %d" % (prefix.upper(), number)

    clients, deaths = [start(FORK, ask_many, prefix) for prefix in (b"a", b"b")], 0
    while any(client.is_alive() for client in clients):
        # The first dies in the middle of a request, and the others ever later.
        server = start(FORK, serve, deaths == 0)
        server.join(0.005 * deaths or None)
        server.kill()
        server.join()
        deaths += 1
    assert [client.exitcode for client in clients] == [0, 0]

    script = [sys.executable, EXAMPLES / "service.py"]
    with subprocess.Popen([*script, "serve", name]) as server:
        try:
            assert subprocess.check_output([*script, "ask", name, "put", "get"]) == b"PUT\nGET\n"
        finally:
            server.kill()
