/* The figures by which bytes on sockets are taken for requests. */
#pragma once

#include "base/units.h"

/* A write is recorded as it returns, and a client on another CPU can answer within this time before that. */
#define WRITE_LAG_NS (200 * NS_PER_US)

/* A client writes the parts of one message in quick succession. After a short part, a longer gap starts another. */
#define MESSAGE_GAP_NS (2 * NS_PER_MS)

/* The handshakes of TLS and of logins take a few exchanges, in which a client need not wait its turn. */
#define HANDSHAKE_EXCHANGES 3

/* With this many messages unanswered, later ones can take turns with the replies to earlier ones, and look regular. */
#define MULTIPLEXED_FEWEST_PARTS 3

/* A reply may pause between its head and its body. One that keeps pausing after short writes is a stream. */
#define STREAM_PAUSE_NS (10 * NS_PER_MS)
#define STREAM_FEWEST_PAUSES 3

/* After a short write and this long a silence, a write is the server's own idea: a notice, a ping or a farewell. */
#define PUSH_SILENCE_NS NS_PER_S

/* No server takes this long over a client's farewell. */
#define GIVEN_UP_LEAST_NS (250 * NS_PER_MS)

/* Percentiles are withheld once the requests that break the rule have this share of the count, or of the time. */
#define MOST_IRREGULAR 0.1

/* A request is ordinary for its kind up to this many times the median, or up to this much above it. */
#define USUAL_SPREAD 2.0
#define USUAL_JITTER_NS (500 * NS_PER_US)

/* A reply that Nagle's rule holds back counts if its connection is then silent for a while. Linux delays by 40 ms. */
#define HELD_LEAST_NS (5 * NS_PER_MS)
#define DELAYED_ACKNOWLEDGEMENT_NS (40 * NS_PER_MS)
