/* What an execution, or the whole run, waited for at each moment. */
#pragma once

#include "analysis/path/causes.h"
#include "analysis/path/keys.h"
#include "analysis/path/overview.h"
#include "analysis/path/profile.h"
#include "analysis/path/route.h"
#include "analysis/path/totals.h"
#include "analysis/path/trees.h"
#include "analysis/path/walk.h"
