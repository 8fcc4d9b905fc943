/* `doctor --calibrate`. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Measures the skid of this processor's instruction counter, prints it and stores it for later recordings. */
bool calibrate_run(FILE *out, GError **error);
