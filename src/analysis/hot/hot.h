/* Which function, line and instruction uses the CPU, with sample skid corrected. */
#pragma once

#include "analysis/hot/annotation.h"
#include "analysis/hot/counts/model.h"
#include "analysis/hot/profile.h"
#include "analysis/hot/skid.h"
