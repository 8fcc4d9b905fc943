/* One function for the data of each view. All keep within a budget of size, and tell the page what that cost. */
#pragma once

#include "analysis/path/path.h"
#include "view/html/page.h"

void html_put_flame(Page *page, const Timeline *timeline);

/* Returns the indices (uint32_t) of the executions that the page holds, the slowest first. */
GArray *html_put_executions(Page *page, const Executions *executions);

/* `listed` is the result of html_put_executions(). */
void html_put_timeline(Page *page, const Executions *executions, const GArray *listed);

void html_put_latency(Page *page, const Timeline *timeline);

/* Returns the names of the functions that it annotated. */
json_t *html_put_source(Page *page, const Timeline *timeline);
