/* The answer of `doctor`, from an array of Ability. */
#pragma once

#include <glib.h>
#include <stdio.h>

void readiness_print(const GArray *abilities, FILE *out);
void readiness_print_json(const GArray *abilities, FILE *out);
