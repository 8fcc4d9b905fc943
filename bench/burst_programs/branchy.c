/*
 * A tokeniser and a stack machine, whose speed depends on layout and inlining: most checks fail rarely, and a few
 * cases of each switch take nearly all the runs. Usage: branchy SEED ROUNDS
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	TEXT_SIZE = 4096,
	STACK_SIZE = 64,
	TABLE_SIZE = 256
};

typedef enum {
	NUMBER,
	NAME,
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	COMPARE,
	STORE,
	END
} Kind;

typedef struct {
	Kind kind;
	uint64_t value;
} Token;

typedef struct Machine {
	const char *at;
	uint64_t stack[STACK_SIZE];
	uint64_t variables[TABLE_SIZE];
	unsigned depth;
	uint64_t errors;
	uint64_t (*hash)(uint64_t hash, unsigned char letter);
} Machine;

static void complain(Machine *machine, const char *what)
{
	for (; *what; what++)
		machine->errors = machine->errors * 31 + *what;
	if (machine->errors % 1000003 == 0)
		fprintf(stderr, "near %.8s\n", machine->at);
}

static uint64_t quick_hash(uint64_t hash, unsigned char letter)
{
	return hash * 33 + letter;
}

static uint64_t careful_hash(uint64_t hash, unsigned char letter)
{
	return (hash ^ letter) * 1099511628211U;
}

static void push(Machine *machine, uint64_t value)
{
	if (machine->depth == STACK_SIZE) {
		complain(machine, "overflow");
		for (unsigned i = 1; i < STACK_SIZE; i++)
			machine->stack[0] ^= machine->stack[i] >> (i % 7);
		machine->depth = 1;
	}
	machine->stack[machine->depth++] = value;
}

static uint64_t pop(Machine *machine)
{
	if (machine->depth == 0) {
		complain(machine, "underflow");
		for (unsigned i = 0; i < TABLE_SIZE; i += 17)
			if (machine->variables[i] % 5 == 1)
				return machine->variables[i];
		return 1;
	}
	return machine->stack[--machine->depth];
}

static uint64_t read_number(Machine *machine)
{
	uint64_t value = 0;
	for (;; machine->at++) {
		char letter = *machine->at;
		if (letter == '_')
			continue;
		if (letter == 'k')
			value *= 1000;
		else if (letter == '.')
			complain(machine, "fraction");
		else if (letter >= '0' && letter <= '9')
			value = value * 10 + (letter - '0');
		else
			return value;
	}
}

static uint64_t read_name(Machine *machine)
{
	uint64_t hash = 0;
	for (;; machine->at++) {
		unsigned char letter = *machine->at;
		if (letter >= 0x80)
			complain(machine, "not ASCII");
		else if (letter >= 'A' && letter <= 'Z')
			hash = machine->hash(hash, letter + ('a' - 'A'));
		else if (letter >= 'a' && letter <= 'z')
			hash = machine->hash(hash, letter);
		else
			return hash % TABLE_SIZE;
	}
}

static Token next_token(Machine *machine)
{
	static const char operators[] = "+-*/<=";
	for (;; machine->at++) {
		char letter = *machine->at;
		if (letter == '\0')
			return (Token){ END, 0 };
		if (letter == '\n' || letter == '\t' || letter == ' ')
			continue;
		if (letter >= '0' && letter <= '9')
			return (Token){ NUMBER, read_number(machine) };
		if ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z')
			return (Token){ NAME, read_name(machine) };
		for (unsigned i = 0; operators[i]; i++) {
			if (operators[i] == letter) {
				machine->at++;
				return (Token){ ADD + i, 0 };
			}
		}
		complain(machine, "stray character");
	}
}

static void apply(Machine *machine, Kind kind)
{
	uint64_t right = pop(machine), left = pop(machine);
	switch (kind) {
	case DIVIDE:
		push(machine, right ? left / right : 0);
		break;
	case COMPARE:
		push(machine, left < right);
		break;
	case MULTIPLY:
		push(machine, left * right);
		break;
	case SUBTRACT:
		push(machine, left - right);
		break;
	case STORE:
		machine->variables[right % TABLE_SIZE] = left;
		break;
	default:
		push(machine, left + right);
	}
}

static void interpret(Machine *machine, const char *text)
{
	machine->at = text;
	for (Token token; (token = next_token(machine)).kind != END;) {
		if (token.kind == NUMBER)
			push(machine, token.value);
		else if (token.kind == NAME)
			push(machine, machine->variables[token.value]);
		else
			apply(machine, token.kind);
	}
}

static void write_text(char *text, uint64_t random)
{
	static const char *const lines[] = { "total offset + 17 =\n", "width height * 4096 + 3 =\n",
		                             "count 1 + 250 =\n" };
	for (int size = 0; size < TEXT_SIZE - 64;) {
		random = random * 6364136223846793005U + 1442695040888963407U;
		unsigned draw = random >> 56;
		size += sprintf(text + size, "%s",
		                draw < 4 ? "Limit 2k / 1_0 < 9 - 5 =\n" : lines[draw < 200 ? 0 : 1 + draw % 2]);
	}
}

int main(int argc, char **argv)
{
	static char text[TEXT_SIZE];
	static Machine machine;
	if (argc != 3)
		return 2;
	long seed = strtol(argv[1], NULL, 10);
	machine.hash = seed < 0 ? careful_hash : quick_hash;
	write_text(text, seed);
	for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--)
		interpret(&machine, text);
	printf("%lx %lx\n", machine.variables[17], machine.errors);
}
