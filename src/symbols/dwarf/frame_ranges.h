/* The bounds of functions as .eh_frame gives them, which survive stripping. */
#pragma once

#include "symbols/binary.h"

/* A sorted array of Range. */
GArray *frame_ranges_read(const Binary *binary);
