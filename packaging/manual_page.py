"""Usage: manual_page.py WHYSLOW [COMMAND]

Prints a manual page made from the help text, so that the two cannot disagree.
"""

import re
import subprocess
import sys

GENERAL_SECTIONS = r""".SH "EXIT STATUS"
Recording commands exit with the status of the program that they ran.
Others exit with 0 on success, 1 on failure, 2 on wrong usage, and 3 when \fB\-\-fail\-above\fR trips.
.SH ENVIRONMENT
.TP
.B NO_COLOR
Turns colour off.
.TP
.BR SUDO_UID ", " SUDO_GID
The user who owns the trace, and as whom the program runs.
.TP
.B TMPDIR
Where \fBimport\fR keeps its copy of a stream.
.SH FILES
.TP
.I $XDG_STATE_HOME/whyslow/skid.ini
What \fBdoctor \-\-calibrate\fR measured. The folder defaults to \fI\(ti/.local/state\fR.
"""


def escaped(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def verbatim(lines: str) -> str:
    return "\n".join([".nf", *(escaped(line.strip()) for line in lines.splitlines()), ".fi"])


def table(rows: str) -> str:
    pairs = re.findall(r"^ +((?:-\w, )?\S+(?: [A-Z|=]+(?= ))?) +(.*)$", rows, re.MULTILINE)
    return "\n".join(f".TP\n\\fB{escaped(term)}\\fR\n{escaped(meaning)}." for term, meaning in pairs)


def page(program: str, command: list[str]) -> str:
    text = subprocess.run([program, *command, "--help"], check=True, capture_output=True, text=True).stdout
    usage, description, listing, *_, example = text.split("\n\n")
    heading, _, rows = listing.partition(":\n")
    name = "-".join(["whyslow", *command])
    related = ["whyslow"] if command else [f"whyslow-{row.split()[0]}" for row in rows.splitlines()]
    return "\n".join([
        f".TH {name.upper()} 1",
        f".SH NAME\n{name} \\- {description[0].lower()}{description[1:].split('.')[0]}",
        f".SH SYNOPSIS\n{verbatim(usage.removeprefix('Usage:'))}",
        f".SH DESCRIPTION\n{escaped(description)}",
        f".SH {heading.upper()}\n{table(rows)}",
        f".SH EXAMPLES\n{verbatim(example.partition(':')[2].strip())}",
        f"{'' if command else GENERAL_SECTIONS}.SH \"SEE ALSO\"",
        *(f".BR {other} (1)," for other in related),
        "and the manual in\n.IR share/doc/whyslow .",
    ])


if __name__ == "__main__":
    print(page(sys.argv[1], sys.argv[2:]))
