/* The DWARF expressions that occur in call-frame information. Private to unwind/. */
#pragma once

#include "unwind/frame.h"

/* False if the expression is malformed, too long, or needs a register or memory that is not at hand. */
bool expression_evaluate(Expression expression, const UnwindInput *input, const Frame *frame, uint64_t cfa,
                         uint64_t *result);

/* Whether the result is a register's value. Otherwise it is the address of that value. */
bool expression_gives_value(Expression expression);
