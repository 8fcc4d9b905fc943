/* A prediction as JSON. */
#pragma once

#include "analysis/replay/replay.h"
#include "view/json/json.h"

json_t *whatif_json(const WhatIf *whatif);
