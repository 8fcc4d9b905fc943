# Builds, matches, counts and sorts lines of text, for as many rounds as the argument says.
use strict;
use warnings;

my $total = 0;
for my $round (1 .. $ARGV[0]) {
    my @lines = map { sprintf "user%d GET /item/%x?page=%d", $_ % 977, $_ * 7919 % 5003, $_ % 13 } 1 .. 60000;
    my %hits;
    for (@lines) {
        $hits{"$1:$2"}++ if /^(\w+) GET \/item\/([0-9a-f]+)/;
    }
    $total += length join ",", sort { $hits{$b} <=> $hits{$a} || $a cmp $b } keys %hits;
}
print "$total\n";
