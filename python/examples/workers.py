"""Sends each line of the standard input to one of four workers, which prints it in capitals."""

import multiprocessing
import os
import sys

import wavequeue


def work(lines: wavequeue.Consumer) -> None:
    for line in lines:
        os.write(sys.stdout.fileno(), line.upper())


def main() -> None:
    segment = wavequeue.Segment.anonymous(1 << 16)
    tx, rx = segment.producer(), segment.consumer()
    workers = [multiprocessing.Process(target=work, args=(rx,)) for _ in range(4)]
    for worker in workers:
        worker.start()
    try:
        for line in sys.stdin.buffer:
            tx.send(line)
    finally:
        tx.close()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
