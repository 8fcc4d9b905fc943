/* Sentences on a service and its requests. */
#pragma once

#include "findings/summary.h"

/* "Port 8080 (nginx): 5,012 requests, 501 a second. ..." NULL unless the trace has requests. */
char *service_headline(const Summary *summary);

/* For a finding without a score. */
void say_typical_request(GString *text, const Summary *summary, const Finding *finding);

/* What follows any finding on requests: that they queue, or what is known of a peer outside the recording. */
void say_request_advice(GString *text, const Summary *summary, const Finding *finding);

/* The command that would record the finding's peer too, or NULL. */
char *peer_command(const Summary *summary, const Finding *finding);

/* Adds sentences on the traffic that the requests leave out or time only in part. */
void add_service_caveats(GPtrArray *caveats, const Executions *executions);

void say_held_replies(GString *text, const Summary *summary, const Finding *finding);
