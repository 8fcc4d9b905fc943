/* The answer of `doctor`, from an array of Ability. */
#pragma once

#include <glib.h>
#include <stdio.h>

void view_readiness(const GArray *abilities, FILE *out);
void view_readiness_json(const GArray *abilities, FILE *out);
