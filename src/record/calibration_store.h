/* The calibrated skid of each processor model, in a file of the user who runs whyslow. */
#pragma once

#include "base/error.h"

char *calibration_store_path(void);

/* For this machine's processor, in cycles. 0 if it has not been calibrated. */
unsigned calibration_store_load(void);

bool calibration_store_save(unsigned skid_cycles, GError **error);
