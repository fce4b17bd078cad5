// Sends commands and messages to consumer.rs, which makes the two segments and starts this program.
//
//     cc producer.c $(pkg-config --cflags --libs wavequeue) -o producer
//     cargo run --example consumer -- ./producer
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wavequeue.h>

enum { LANES = 64, ROUNDS = 500 };

// A [u32; 3] in Rust.
struct command {
  uint32_t number, address, value;
};

static void check(wavequeue_status status) {
  if (status == WAVEQUEUE_OK) return;
  fprintf(stderr, "producer: %s\n", wavequeue_last_error());
  exit(EXIT_FAILURE);
}

static struct command next_command(void) {
  static uint32_t number;
  ++number;
  return (struct command){number, number * 8, ~number};
}

static void send_commands(const wavequeue_producer *tx) {
  for (int round = 0; round < ROUNDS; ++round) {
    struct command one = next_command(), many[LANES], wave[LANES];
    check(wavequeue_push(tx, &one, WAVEQUEUE_FOREVER, NULL));

    size_t pushed;
    for (int i = 0; i < LANES; ++i) many[i] = next_command();
    check(wavequeue_push_many(tx, many, LANES, WAVEQUEUE_FOREVER, &pushed, NULL));

    // The lanes that have something to say ballot, and push with one reservation.
    uint64_t mask = 0;
    for (int lane = 0; lane < LANES; ++lane) {
      if ((lane + round) % 4 == 0) continue;
      mask |= UINT64_C(1) << lane;
      wave[lane] = next_command();
    }
    check(wavequeue_push_wave(tx, mask, wave, LANES, WAVEQUEUE_FOREVER, NULL));
  }
}

// Message n is n copies of the byte n. The even ones go alone, and the odd ones in waves of two.
static void send_messages(const wavequeue_producer *tx) {
  unsigned char bytes[ROUNDS];
  for (size_t len = 0; len < ROUNDS; ++len) {
    memset(bytes, (int)len, len);
    wavequeue_message wave[] = {{bytes, len}, {NULL, 0}, {bytes, len}};
    check(len % 2 == 0 ? wavequeue_send(tx, bytes, len, WAVEQUEUE_FOREVER, NULL)
                       : wavequeue_send_wave(tx, 0x5, wave, 3, WAVEQUEUE_FOREVER, NULL));
  }
}

static void produce(wavequeue_segment *segment, void (*send)(const wavequeue_producer *)) {
  wavequeue_producer *tx;
  check(wavequeue_producer_new(segment, &tx));
  check(wavequeue_segment_free(segment));
  send(tx);
  check(wavequeue_quiet(tx, WAVEQUEUE_FOREVER));
  check(wavequeue_producer_close(tx));
  check(wavequeue_producer_free(tx));
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: producer COMMANDS MESSAGES\n");
    return EXIT_FAILURE;
  }
  const uint32_t flags = WAVEQUEUE_FAIL_WHEN_DESERTED;
  wavequeue_segment *commands, *messages;
  check(wavequeue_open(argv[1], sizeof(struct command), _Alignof(struct command), flags, &commands));
  check(wavequeue_open_messages(argv[2], flags, &messages));
  produce(commands, send_commands);
  produce(messages, send_messages);
}
