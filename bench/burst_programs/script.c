/* Runs a script in the Duktape JavaScript interpreter, which is compiled with it. Usage: script SEED ROUNDS */
#include <duktape.h>
#include <stdio.h>

static const char source[] =
	"(function (seed, rounds) {"
	"  function random(limit) { return (seed = (seed * 1103515245 + 12345) % 2147483648) % limit; }"
	"  function Point(x, y) { this.x = x; this.y = y; }"
	"  Point.prototype.distance = function (to) { return Math.abs(this.x - to.x) + Math.abs(this.y - to.y); };"
	"  for (var sum = 0; rounds > 0; rounds--) {"
	"    var points = [], seen = {};"
	"    for (var i = 0; i < 60; i++) points.push(new Point(random(997), random(991)));"
	"    points.sort(function (a, b) { return a.x - b.x || a.y - b.y; });"
	"    points.forEach(function (point) { seen['k' + point.y % 16] = point.distance(points[0]); });"
	"    sum += JSON.stringify(seen).replace(/k(\\d+)/g, '$1').split(',').join('').length;"
	"  }"
	"  return sum;"
	"})";

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	duk_context *context = duk_create_heap_default();
	duk_eval_string(context, source);
	for (int i = 1; i < argc; i++) {
		duk_push_string(context, argv[i]);
		duk_to_number(context, -1);
	}
	duk_call(context, 2);
	puts(duk_to_string(context, -1));
	duk_destroy_heap(context);
}
